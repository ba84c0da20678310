//! The hash functions.

#[cfg(target_arch = "x86_64")]
mod avx512;

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use md5::Md5;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::Error;

/// A hash function that every dialect has. It parses from, and prints as, `sha256`, `md5` or `sha1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// SHA-256.
    #[default]
    Sha256,
    /// MD5.
    Md5,
    /// SHA-1.
    Sha1,
}

impl Algorithm {
    pub(crate) const ALL: [Self; 3] = [Self::Sha256, Self::Md5, Self::Sha1];

    pub(crate) fn function(self) -> &'static str {
        match self {
            Self::Sha256 => "HASH256",
            Self::Md5 => "MD5",
            Self::Sha1 => "SHA1",
        }
    }

    /// The length of a digest, in bytes.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Sha256 => 32,
            Self::Md5 => 16,
            Self::Sha1 => 20,
        }
    }

    /// Appends the digest of each text to `digests`.
    pub(crate) fn digest_each(self, texts: &[&[u8]], digests: &mut Vec<u8>) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Sha256 => {
                for texts in texts.chunks(avx512::LANES) {
                    match avx512::digest(texts) {
                        Some(all) => digests.extend_from_slice(all.as_flattened()),
                        None => one_by_one::<Sha256>(texts, digests),
                    }
                }
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::Sha256 => one_by_one::<Sha256>(texts, digests),
            Self::Md5 => one_by_one::<Md5>(texts, digests),
            Self::Sha1 => one_by_one::<Sha1>(texts, digests),
        }
    }

    /// The function whose digests look like `hex`.
    pub fn of_hex(hex: &str) -> Option<Self> {
        let is_hex = hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        Self::ALL.into_iter().find(|algorithm| is_hex && hex.len() == 2 * algorithm.size())
    }

    /// The digest of `text`, as lower-case hex.
    pub fn hex(self, text: &str) -> String {
        let mut digest = Vec::new();
        self.digest_each(&[text.as_bytes()], &mut digest);
        to_hex(&digest).into_iter().map(char::from).collect()
    }
}

fn one_by_one<D: Digest>(texts: &[&[u8]], digests: &mut Vec<u8>) {
    for text in texts {
        digests.extend_from_slice(&D::digest(text));
    }
}

/// Arithmetic rather than a table, so that the compiler converts many bytes at once.
pub(crate) fn to_hex(bytes: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let pairs: Vec<_> = bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    pairs.into_flattened()
}

impl Display for Algorithm {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sha256 => "sha256",
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
        })
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|a| a.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownAlgorithm(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_texts_at_once_hash_as_they_do_alone() {
        let bytes: Vec<u8> = (0..2000u32).map(|n| (n * n / 7) as u8).collect();
        // Every length around the ends of blocks, beside neighbours of like and of unlike length.
        for step in [1, 7, 61] {
            let texts: Vec<_> = (0..1000).map(|n| &bytes[n..][..n * step % 331]).collect();
            let (mut together, mut alone) = (Vec::new(), Vec::new());
            Algorithm::Sha256.digest_each(&texts, &mut together);
            one_by_one::<Sha256>(&texts, &mut alone);
            assert!(together == alone, "step {step}");
        }
    }
}
