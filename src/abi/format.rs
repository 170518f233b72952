//! Upstream's wire formats. Everything in which they differ is in the table here.

use std::fmt;

use super::{AddressType, Run, ScalarType};

/// A wire format, named after the first upstream release that has it. It parses from the name of
/// any release that has it: see `release.rs`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Format {
    V0_5,
    V0_7,
    V0_9,
    #[default]
    V0_10,
    V0_11,
}

pub(super) struct Rules {
    name: &'static str,
    /// The runs of slots in the static part, in order.
    pub runs: &'static [Run],
    /// Bytes in one word of the blob, which is padded to whole words.
    word_size: usize,
    /// The widest address type.
    pub widest: AddressType,
    /// Whether the scalars share the blob, and the dynamic part starts on a word of its own from
    /// which offsets count. If not, offsets count from the static part.
    unified: bool,
    /// Whether `usize` has its own group, where each tensor also puts its `len` and `rank`.
    pub index_group: bool,
    /// Whether packed types sort after all others, not beside their element.
    packed_last: bool,
    /// Whether the `len` of an array of vectors counts their scalars. A tensor's never does.
    array_len_counts_scalars: bool,
}

const V0_5: Rules = Rules {
    name: "0.5",
    runs: &[
        Run::BufferLen,
        Run::Len,
        Run::Rank,
        Run::ShapeOffset,
        Run::StrideOffset,
    ],
    word_size: 4,
    widest: AddressType::U32,
    unified: false,
    index_group: false,
    packed_last: true,
    array_len_counts_scalars: true,
};
const V0_7: Rules = Rules {
    name: "0.7",
    array_len_counts_scalars: false,
    ..V0_5
};
const V0_9: Rules = Rules {
    name: "0.9",
    word_size: 8,
    widest: AddressType::U64,
    ..V0_7
};
const V0_10: Rules = Rules {
    name: "0.10",
    unified: true,
    ..V0_9
};
const V0_11: Rules = Rules {
    name: "0.11",
    runs: &[Run::BufferLen, Run::ShapeOffset, Run::StrideOffset],
    index_group: true,
    packed_last: false,
    ..V0_10
};

impl Format {
    pub const ALL: [Self; 5] = [Self::V0_5, Self::V0_7, Self::V0_9, Self::V0_10, Self::V0_11];

    #[inline]
    pub(super) const fn rules(self) -> &'static Rules {
        match self {
            Self::V0_5 => &V0_5,
            Self::V0_7 => &V0_7,
            Self::V0_9 => &V0_9,
            Self::V0_10 => &V0_10,
            Self::V0_11 => &V0_11,
        }
    }

    pub const fn name(self) -> &'static str {
        self.rules().name
    }

    /// Bytes in one element of the list in which upstream holds the blob.
    #[inline]
    pub const fn word_size(self) -> usize {
        self.rules().word_size
    }

    /// Whether scalars and metadata travel in one blob, as they do from 0.10.
    #[inline]
    pub const fn is_unified(self) -> bool {
        self.rules().unified
    }

    pub fn address_types(self) -> impl Iterator<Item = AddressType> {
        [AddressType::U32, AddressType::U64]
            .into_iter()
            .filter(move |&it| it <= self.rules().widest)
    }

    /// The scalars that count as one in the `len` of an array of vectors of `width` scalars.
    pub const fn array_len_unit(self, width: u64) -> u64 {
        if self.rules().array_len_counts_scalars {
            1
        } else {
            width
        }
    }

    /// The group that a scalar of type `ty` joins.
    pub(super) fn group(self, ty: ScalarType, address_type: AddressType) -> ScalarType {
        if ty == ScalarType::Usize && self.rules().index_group {
            ty
        } else {
            ty.resolve(address_type)
        }
    }

    /// A key that sorts groups into the order of the wire.
    pub(super) fn group_order(self, group: ScalarType) -> impl Ord {
        (
            self.rules().packed_last && group == ScalarType::E2m1x2,
            group,
        )
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
