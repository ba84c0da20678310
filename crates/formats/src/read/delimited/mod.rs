//! Delimited text: CSV and its kin.

mod header;
mod parse;
mod prints;

use rowprint_core::Result;
use rowprint_core::settings::Layout;
use rowprint_core::source::{Hints, Part, Sieve, Survey};

use super::input::Input;
use super::text::{Relay, to_utf8};
use header::Header;
use parse::Pile;
use prints::Prints;

/// One delimited file.
pub struct Delimited {
    header: Header,
    relay: Relay,
    chunk_bytes: usize,
}

impl Delimited {
    /// Finds the header of `input`.
    pub fn open(input: Input, layout: &Layout, hints: &Hints) -> Result<Self> {
        let mut input = to_utf8(input, layout.encoding.as_deref())?;
        let (header, line) = Header::take(&mut input, layout, &hints.key)?;
        let footer = layout.skip_footer.unwrap_or(0);
        let relay = Relay::new(input, line, header.dialect, footer, hints.chunk_bytes);
        Ok(Self { header, relay, chunk_bytes: hints.chunk_bytes })
    }
}

impl Part for Delimited {
    fn unit(&self) -> &'static str {
        "line"
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.header.columns())
    }

    fn read(&self, sieve: &mut dyn Sieve) -> Result<()> {
        if self.header.names.is_empty() {
            return Ok(());
        }
        let (mut prints, mut pile) = (Prints::new(&self.header, sieve), Pile::new(&self.header));
        self.relay.read(|chunk| {
            let misses = sieve.sift(prints.of(&chunk))?;
            pile.add(&chunk, misses);
            // Half a chunk, so that a chunk of new rows makes a batch of its own.
            if pile.bytes() * 2 >= self.chunk_bytes { pile.parse(sieve) } else { Ok(()) }
        })?;
        pile.parse(sieve)
    }

    fn finish(self: Box<Self>) -> Result<Survey> {
        self.relay.finish()?;
        Ok(Survey { columns: self.header.columns(), ..Survey::default() })
    }
}
