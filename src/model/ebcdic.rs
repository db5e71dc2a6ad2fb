//! IBM's single-byte EBCDIC code pages, which no crate for the web's encodings has.

/// Code page 037, sixteen bytes to a line.
const BASE: [&str; 16] = [
    "\x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f",
    "\x10\x11\x12\x13\u{9d}\u{85}\x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f",
    "\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\u{89}\u{8a}\u{8b}\u{8c}\x05\x06\x07",
    "\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\u{9b}\x14\x15\u{9e}\x1a",
    " \u{a0}âäàáãåçñ¢.<(+|",
    "&éêëèíîïìß!$*);¬",
    "-/ÂÄÀÁÃÅÇÑ¦,%_>?",
    "øÉÊËÈÍÎÏÌ`:#@'=\"",
    "Øabcdefghi«»ðýþ±",
    "°jklmnopqrªºæ¸Æ¤",
    "µ~stuvwxyz¡¿ÐÝÞ®",
    "^£¥·©§¶¼½¾[]¯¨´×",
    "{ABCDEFGHI\u{ad}ôöòóõ",
    "}JKLMNOPQR¹ûüùúÿ",
    "\\÷STUVWXYZ²ÔÖÒÓÕ",
    "0123456789³ÛÜÙÚ\u{9f}",
];

/// Each page's number, the bytes in which it differs from 037, and what it has there.
#[rustfmt::skip]
const PAGES: &[(u16, &str, &str)] = &[
    (37, "", ""),
    (273, "434a4f595a5f636a7ca1b0b5babbc0ccd0dce0ecfc", "{Ä!~Ü^[ö§ß¢@¬|ä¦ü}Ö\\]"),
    (277, "474a4f5a5b5f676a707b7c809c9e9fa1b0babbc0d0dc", "}#!¤Å^$ø¦ÆØ@{[]ü¢¬|æå~"),
    (278, "43474a4f515a5b5f63676a797b7c9fa1b0b5babbc0ccd0dcec", "{}§!`¤Å^#$öéÄÖ]ü¢[¬|ä¦å~@"),
    (280, "44484a4f5154585a5f6a797b7c90a1b0b1b5babbc0cdd0dde0", "{\\°!]}~é^òù£§[ì¢#@¬|à¦è`ç"),
    (284, "494a5a696a7ba1b0babbbd", "¦[]#ñÑ¨¢^!~"),
    (285, "4a5ba1b0b1babc", "$£‾¢[^~"),
    (297, "44484a4f51545a5f6a797b7c90a0a1b0b1b5babbbdc0d0dde0", "@\\°!{}§^ùµ£à[`¨¢#]¬|~éè¦ç"),
    (500, "4a4f5a5fb0babb", "[!]^¢¬|"),
    (870, "444647494a4f525457585a5f646667696a7072747778808a8b8c8e8f9a9b9c9ea0aaabacaeafb0b1b2b3b4b6b7b8b9babbbccdcfdadbdddfeaedeffafbfd", "ţăčć[!ęůľĺ]^˝ĂČĆ|ˇĘŮĽĹ˘śňđřşłńš˛ąŚŇĐŘŞ·ĄżŢŻžźŽŹŁŃŠŕőĚűťěďŔŐĎŰŤ"),
    (871, "4a4f5a5f797c8c8e9c9ea1acaeb0babbbec0ccd0e0ec", "þ!ÆÖðÐ`{}]ö@[¢¬|\\Þ~æ´^"),
    (1026, "484a4f5a5b5f686a797b7c7f8c8d8e9da1acadaeb0babbbcc0ccd0dce0ecfc", "{Ç!Ğİ^[şıÖŞÜ}`¦˛ö]$@¢¬|—ç~ğ\\ü#\""),
    (1047, "5fadb0babbbd", "^[¬Ý¨]"),
    (1140, "9f", "€"),
    (1141, "434a4f595a5f636a7c9fa1b0b5babbc0ccd0dce0ecfc", "{Ä!~Ü^[ö§€ß¢@¬|ä¦ü}Ö\\]"),
    (1142, "474a4f5a5b5f676a707b7c809c9e9fa1b0babbc0d0dc", "}#!€Å^$ø¦ÆØ@{[]ü¢¬|æå~"),
    (1143, "43474a4f515a5b5f63676a71797b7c9fa1b0b5babbc0ccd0dce0ec", "{}§!`€Å^#$ö\\éÄÖ]ü¢[¬|ä¦å~É@"),
    (1144, "44484a4f5154585a5f6a797b7c909fa1b0b1b5babbc0cdd0dde0", "{\\°!]}~é^òù£§[€ì¢#@¬|à¦è`ç"),
    (1145, "494a5a696a7b9fa1b0babbbd", "¦[]#ñÑ€¨¢^!~"),
    (1146, "4a5b9fa1b0b1babc", "$£€¯¢[^~"),
    (1147, "44484a4f51545a5f6a797b7c909fa0a1b0b1b5babbbdc0d0dde0", "@\\°!{}§^ùµ£à[€`¨¢#]¬|~éè¦ç"),
    (1148, "4a4f5a5f9fb0babb", "[!]^€¢¬|"),
    (1149, "4a4f5a5f797c8c8e9c9e9fa1acaeb0babbbec0ccd0e0ec", "Þ!ÆÖðÐ`{}]€ö@[¢¬|\\þ~æ´^"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePage(u16);

impl CodePage {
    pub const USUAL: Self = Self(37);

    /// `cp037`, `IBM-1047`, `ebcdic-500`, `273`, or just `ebcdic`.
    pub fn named(label: &str) -> Option<Self> {
        let label = label.to_lowercase().replace(['-', '_', ' '], "");
        let digits = ["ebcdic", "ibm", "ccsid", "cp"].iter().fold(&*label, |rest, word| rest.trim_start_matches(word));
        let number = if label == "ebcdic" { Self::USUAL.0 } else { digits.parse().ok()? };
        PAGES.iter().any(|page| page.0 == number).then_some(Self(number))
    }

    /// The character of each byte.
    pub fn characters(self) -> Vec<char> {
        let mut all: Vec<char> = BASE.concat().chars().collect();
        for (_, bytes, own) in PAGES.iter().filter(|page| page.0 == self.0) {
            for (byte, character) in hex::decode(bytes).into_iter().flatten().zip(own.chars()) {
                all[usize::from(byte)] = character;
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_page_gives_each_byte_a_character_of_its_own() {
        for (number, ..) in PAGES {
            let characters = CodePage(*number).characters();
            assert_eq!(BTreeSet::from_iter(&characters).len(), 256, "{number}");
            assert_eq!([characters[0xc1], characters[0xf7], characters[0x40]], ['A', '7', ' '], "{number}");
        }
        assert_eq!(CodePage::named("IBM-1141").map(|page| page.characters()[0x9f]), Some('€'));
        assert_eq!(CodePage::named("cp1252"), None);
    }
}
