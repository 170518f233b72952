//! Which format each of upstream's releases has.

use std::str::FromStr;

use super::Format;

/// The minor version, the patch, and the `N` of `-pre.N`. These sort as the releases do.
type Version = (u32, u32, u32);

/// In the place of `N`, for a release that comes after all of its pre-releases.
const FINAL: u32 = u32::MAX;

const OLDEST: Version = (5, 0, FINAL);
const NEWEST_MINOR: u32 = 12;

/// The releases with which the format changed. A pre-release need not have the format of the
/// release that it leads to: all of 0.9's still have 0.7's.
const CHANGES: [(Version, Option<Format>); 6] = [
    (OLDEST, Some(Format::V0_5)),
    ((7, 0, FINAL), Some(Format::V0_7)),
    ((9, 0, FINAL), Some(Format::V0_9)),
    ((10, 0, 3), Some(Format::V0_10)),
    // These two have the slots of 0.11, and the scalar groups of 0.10.
    ((11, 0, 1), None),
    ((11, 0, 3), Some(Format::V0_11)),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownRelease {
    #[error(
        "unknown format {0:?}; expected an upstream release from 0.5 to 0.{NEWEST_MINOR}, such as \
         \"0.10\", \"0.11.4\" or \"0.12.0-pre.1\""
    )]
    Name(String),
    #[error("the format of {0} is a mix of 0.10's and 0.11's, and is not supported")]
    Mixed(String),
}

impl FromStr for Format {
    type Err = UnknownRelease;

    fn from_str(name: &str) -> Result<Self, UnknownRelease> {
        let version = version(name).filter(|&(minor, ..)| minor <= NEWEST_MINOR);
        let last_change = version.and_then(|it| CHANGES.iter().rfind(|(first, _)| *first <= it));
        let (_, format) = last_change.ok_or_else(|| UnknownRelease::Name(name.to_owned()))?;
        format.ok_or_else(|| UnknownRelease::Mixed(name.to_owned()))
    }
}

/// Reads `0.8`, `0.11.4` or `0.12.0-pre.1`.
fn version(name: &str) -> Option<Version> {
    // `parse` alone would take `+7` and `007`.
    let number = |text: &str| text.parse().ok().filter(|it: &u32| it.to_string() == text);
    let rest = name.strip_prefix("0.")?;
    let Some((minor, rest)) = rest.split_once('.') else {
        return Some((number(rest)?, 0, FINAL));
    };
    match rest.split_once("-pre.") {
        None => Some((number(minor)?, number(rest)?, FINAL)),
        Some((patch, pre)) => Some((number(minor)?, number(patch)?, number(pre)?)),
    }
}
