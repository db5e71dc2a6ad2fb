// An OpenID provider on loopback. Any password signs in, and everybody has the claims that `claims.json` has then.
// Usage: node provider.cjs PORT CLIENT_SECRET CALLBACK_URL

const { readFileSync } = require("node:fs");

const [port, secret, callback] = process.argv.slice(2);

import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [{ client_id: "backroom", client_secret: secret, redirect_uris: [callback] }],
    claims: { profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
    pkce: { required: () => true },
    /** @type {(context: unknown, sub: string) => object} */
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync("claims.json", "utf8")) }) }),
  });
  provider.listen(Number(port), "127.0.0.1");
});
