//! Whether two sources are written alike, so that nearly every unchanged row has the same bytes.

use rowprint_core::catalogue::Catalogue;
use rowprint_core::hash::Print;
use rowprint_core::source::{Hints, Parsed, Record, Sieve, Source};
use rowprint_core::{Error, Result, Runtime};
use rowprint_values::{Reading, Type};

/// A source of fewer chunks than this is not worth the look.
const LEAST_CHUNKS: u64 = 8;

/// Whether most of the first records of `new` are among the first of `old`. It is only a guess
/// about speed: no result depends on it.
pub(super) fn start_alike(sides: [&dyn Source; 2], all: &Catalogue, runtime: &Runtime) -> bool {
    let chunk_bytes = runtime.chunk_bytes;
    let is_large = |side: &&dyn Source| {
        side.can_reopen()
            && side.size().is_some_and(|size| size / LEAST_CHUNKS > chunk_bytes as u64)
    };
    if !sides.iter().all(is_large) {
        return false;
    }
    let hints = Hints { key: all.key_names(), chunk_bytes, ..Hints::default() };
    let [mut old, new] = sides.map(|side| {
        let mut glance = Glance { catalogue: all, prints: Vec::new() };
        // What is wrong with a source, the comparison will say.
        side.open(0, &hints).and_then(|part| part.read(&mut glance)).ok();
        glance.prints
    });
    old.sort_unstable();
    new.iter().filter(|print| old.binary_search(print).is_ok()).count() * 2 > new.len()
}

/// Takes the first fingerprints that it is offered, and stops the reader.
struct Glance<'a> {
    catalogue: &'a Catalogue,
    prints: Vec<Print>,
}

impl Sieve for Glance<'_> {
    fn seed(&self) -> u64 {
        self.catalogue.seed
    }

    fn uncompared(&self, column: &str) -> Option<Reading> {
        let column = &self.catalogue.columns()[self.catalogue.find(column)?];
        (!column.role.is_compared()).then(|| Type::String.into())
    }

    fn sift(&mut self, records: &[Record]) -> Result<&[u32]> {
        self.prints.extend(records.iter().map(|record| record.print));
        Err(Error::Cancelled)
    }

    fn take(&mut self, _: Parsed<'_>) -> Result<()> {
        Ok(())
    }
}
