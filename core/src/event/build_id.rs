//! The identity that a linker gives a binary.

use std::fmt;
use std::str::FromStr;

use super::Malformed;

/// A build id of up to 20 bytes. Older recordings pad shorter ids with zeros and do not say so,
/// therefore trailing zeros do not count in comparisons.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BuildId {
    padded: [u8; Self::MAX_LENGTH],
    length: u8,
}

impl BuildId {
    /// What a recording has room for; a longer id is cut to this.
    pub const MAX_LENGTH: usize = 20;

    /// `None` for an id that is empty or all zeros, which identifies nothing.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len().min(Self::MAX_LENGTH);
        let mut padded = [0; Self::MAX_LENGTH];
        padded[..length].copy_from_slice(&bytes[..length]);
        (padded != [0; Self::MAX_LENGTH]).then_some(Self { padded, length: length as u8 })
    }

    /// The id at the length that it was given with.
    pub fn as_bytes(&self) -> &[u8] {
        &self.padded[..usize::from(self.length)]
    }

    /// The id as recordings store it.
    pub fn padded(&self) -> &[u8; Self::MAX_LENGTH] {
        &self.padded
    }
}

impl PartialEq for BuildId {
    fn eq(&self, other: &Self) -> bool {
        self.padded == other.padded
    }
}

impl Eq for BuildId {}

impl std::hash::Hash for BuildId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.padded.hash(state);
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for BuildId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        hex::decode(text)
            .ok()
            .and_then(|bytes| Self::new(&bytes))
            .ok_or(Malformed("a build id is an even number of hexadecimal digits, not all zero"))
    }
}

impl From<BuildId> for String {
    fn from(id: BuildId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for BuildId {
    type Error = Malformed;

    fn try_from(text: String) -> Result<Self, Malformed> {
        text.parse()
    }
}
