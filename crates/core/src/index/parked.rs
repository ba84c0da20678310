//! New slots between being made and being written. Those of a large first load wait on disk.

use std::borrow::Cow;
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Slots;
use crate::Result;
use crate::cells::Cells;
use crate::hash::Print;
use crate::spool::{Spool, Spooled};

/// Slots in memory, or on disk until they are asked for.
pub(crate) enum Parked {
    Memory(Slots),
    Spooled {
        spooled: Spooled,
        /// The bytes in each of their vectors.
        sizes: [usize; 8],
        recalled: OnceLock<Slots>,
    },
}

impl Parked {
    pub fn new(slots: Slots, spool: &Spool) -> Result<Self> {
        let Slots { prints, tags, type2, type1, keys, carried } = &slots;
        let parts: [&[u8]; 8] = [
            cast_slice(prints),
            cast_slice(tags),
            cast_slice(type2),
            cast_slice(type1),
            &keys.bytes,
            cast_slice(&keys.ends),
            &carried.bytes,
            cast_slice(&carried.ends),
        ];
        let sizes = parts.map(<[u8]>::len);
        if spool.has_room(sizes.iter().sum()) {
            return Ok(Self::Memory(slots));
        }
        Ok(Self::Spooled { spooled: spool.write(&parts)?, sizes, recalled: OnceLock::new() })
    }

    /// The slots, which stay in memory from now on.
    #[inline]
    pub fn get(&self) -> Result<&Slots> {
        match self {
            Self::Memory(slots) => Ok(slots),
            Self::Spooled { recalled, .. } => match recalled.get() {
                Some(slots) => Ok(slots),
                None => self.once().map(|slots| recalled.get_or_init(|| slots.into_owned())),
            },
        }
    }

    /// The slots, for one pass.
    pub fn once(&self) -> Result<Cow<'_, Slots>> {
        let (spooled, sizes) = match self {
            Self::Memory(slots) => return Ok(Cow::Borrowed(slots)),
            Self::Spooled { spooled, sizes, .. } => (spooled, sizes),
        };
        let cells = |at: usize| Cells {
            bytes: vec![0; sizes[at]],
            ends: vec![0; sizes[at + 1] / size_of::<usize>()],
        };
        let mut slots = Slots {
            prints: vec![Print::NONE; sizes[0] / size_of::<Print>()],
            tags: vec![0; sizes[1] / 4],
            type2: vec![0; sizes[2] / 8],
            type1: vec![0; sizes[3] / 8],
            keys: cells(4),
            carried: cells(6),
        };
        let Slots { prints, tags, type2, type1, keys, carried } = &mut slots;
        spooled.read(&mut [
            cast_slice_mut(prints),
            cast_slice_mut(tags),
            cast_slice_mut(type2),
            cast_slice_mut(type1),
            &mut keys.bytes,
            cast_slice_mut(&mut keys.ends),
            &mut carried.bytes,
            cast_slice_mut(&mut carried.ends),
        ])?;
        Ok(Cow::Owned(slots))
    }
}
