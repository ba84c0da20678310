//! New slots between being made and being written. Those of a large first load wait on disk.

use std::borrow::Cow;
use std::fs::File;
use std::hash::Hasher;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};

use twox_hash::XxHash3_64;

use super::layer::LayerRef;
use super::{Contents, Index, Pack, Segment, Slots};
use crate::cells::Cells;
use crate::hash::Print;
use crate::parallel::lock;
use crate::spool::{Spool, Spooled};
use crate::{Context, Result};

/// The next pack, for a first load to write its slots to as it reads.
pub struct OpenPack {
    file: Arc<File>,
    /// Its size and checksum so far.
    written: Mutex<(u64, XxHash3_64)>,
}

impl OpenPack {
    /// `file` must be empty, and open for reading too.
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(file), written: Mutex::default() }
    }

    /// The checksum of what has been written, to be carried on over the rest.
    pub fn checksum(&self) -> XxHash3_64 {
        lock(&self.written).1.clone()
    }
}

/// Slots in memory, or on disk until they are asked for.
pub(crate) enum Parked {
    Memory(Slots),
    Spooled {
        spooled: Spooled,
        /// The bytes in each of their vectors.
        sizes: [usize; 8],
        recalled: OnceLock<Slots>,
    },
    /// In the next pack already, as the one layer of this index. Most are never read back.
    Written {
        index: Index,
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

    /// Writes the slots to the start of the next pack.
    pub fn write(slots: &Slots, pack: &OpenPack) -> Result<Self> {
        let (bytes, layer) = slots.encode(&[]);
        let offset = {
            let (size, checksum) = &mut *lock(&pack.written);
            Hasher::write(checksum, &bytes);
            (&*pack.file).write_all(&bytes).doing(|| "writing the index".into())?;
            std::mem::replace(size, *size + bytes.len() as u64)
        };
        let anchors = slots.prints.iter().filter_map(|print| print.anchor()).collect();
        let segment = Segment { layers: vec![LayerRef { offset, ..layer }], anchors, bounds: None };
        let (file, packs) =
            (Arc::clone(&pack.file), vec![Pack { name: "the new index".into(), size: 0 }]);
        // With no place to keep it, the file is open only while it is read.
        let index = Index {
            packs,
            segments: vec![segment],
            open: Arc::new(move |_| file.try_clone()),
            files: Vec::new(),
        };
        Ok(Self::Written { index, recalled: OnceLock::new() })
    }

    /// Their layer and anchors, if they are in the next pack already.
    pub(super) fn written(&self) -> Option<&Segment> {
        if let Self::Written { index, .. } = self { index.segments.first() } else { None }
    }

    /// The slots, which stay in memory from now on.
    #[inline]
    pub fn get(&self) -> Result<&Slots> {
        match self {
            Self::Memory(slots) => Ok(slots),
            Self::Spooled { recalled, .. } | Self::Written { recalled, .. } => match recalled.get()
            {
                Some(slots) => Ok(slots),
                None => self.once().map(|slots| recalled.get_or_init(|| slots.into_owned())),
            },
        }
    }

    /// The slots, for one pass.
    pub fn once(&self) -> Result<Cow<'_, Slots>> {
        let (spooled, sizes) = match self {
            Self::Memory(slots) => return Ok(Cow::Borrowed(slots)),
            Self::Written { index, .. } => {
                let (mut contents, mut slots) = (Contents::default(), Slots::default());
                contents.load_all(index, 0)?;
                (0..contents.len())
                    .try_for_each(|at| contents.slot(at).map(|slot| slots.push(slot)))?;
                return Ok(Cow::Owned(slots));
            }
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
