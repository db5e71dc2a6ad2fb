//! Verifies the ID token that an OpenID provider has signed.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, decode, decode_header};
use serde_json::Value;

use crate::model::error::{Error, Result};

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

/// `keys` is the provider's JSON Web Key Set. Gives the claims.
pub fn verify(token: &str, keys: &Value, Expected { issuer, client_id, nonce }: &Expected<'_>) -> Result<Value> {
    let refusal = |why: &dyn std::fmt::Display| Error::unauthenticated(format!("the ID token is not valid: {why}"));
    let named = decode_header(token).map_err(|error| refusal(&error))?.kid;
    // A set may also have keys of kinds that sign nothing. Anybody could sign with a published shared key.
    let keys = keys["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
    let keys = keys.filter_map(|key| serde_json::from_value::<Jwk>(key.clone()).ok());
    let keys = keys.filter(|key| named.is_none() || key.common.key_id == named);
    let keys = keys.filter_map(|key| DecodingKey::from_jwk(&key).ok());
    let tries = keys.filter(|key| key.family() != AlgorithmFamily::Hmac).map(|key| {
        let mut validation = Validation::new_for_family(key.family());
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[client_id]);
        validation.validate_nbf = true;
        decode::<Value>(token, &key, &validation).map_err(|error| refusal(&error))
    });
    let unsigned = || Err(refusal(&"it is signed by none of the provider's public keys"));
    let claims = tries.reduce(Result::or).unwrap_or_else(unsigned)?.claims;
    if claims["nonce"] != *nonce || claims.get("azp").is_some_and(|party| party != client_id) {
        return Err(refusal(&"it was issued for another sign-in"));
    }
    Ok(claims)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use jsonwebtoken::{Algorithm, EncodingKey, Header, encode, get_current_timestamp};
    use openssl::pkey::PKey;
    use serde_json::json;

    use super::*;

    const EXPECTED: Expected<'_> = Expected { issuer: "https://idp", client_id: "backroom", nonce: "n" };

    #[test]
    fn takes_only_a_fresh_token_that_the_provider_has_signed_for_this_sign_in() {
        let [own, other] = [(); 2].map(|()| PKey::generate_ed25519().unwrap());
        let public = URL_SAFE_NO_PAD.encode(own.raw_public_key().unwrap());
        let keys = json!({ "keys": [{ "kty": "oct", "k": public }, { "kty": "OKP", "crv": "Ed25519", "x": public }] });
        let [own, other] = [own, other].map(|key| EncodingKey::from_ed_der(&key.private_key_to_pkcs8().unwrap()));
        let now = get_current_timestamp();
        let good = json!({ "iss": "https://idp", "aud": "backroom", "sub": "7", "nonce": "n", "exp": now + 60 });
        let check = |algorithm, claims: &Value, key| {
            verify(&encode(&Header::new(algorithm), claims, key).unwrap(), &keys, &EXPECTED)
        };
        assert_eq!(check(Algorithm::EdDSA, &good, &own).unwrap(), good);
        assert!(check(Algorithm::EdDSA, &good, &other).is_err());
        let shared = EncodingKey::from_secret(&URL_SAFE_NO_PAD.decode(&public).unwrap()).unwrap();
        assert!(check(Algorithm::HS256, &good, &shared).is_err());
        let wrong = ["iss", "aud", "azp", "nonce"].map(|claim| (claim, json!("other")));
        for (claim, value) in wrong.into_iter().chain([("exp", json!(now - 600)), ("sub", Value::Null)]) {
            let mut claims = good.clone();
            claims[claim] = value;
            assert!(check(Algorithm::EdDSA, &claims, &own).is_err(), "{claim}");
        }
    }
}
