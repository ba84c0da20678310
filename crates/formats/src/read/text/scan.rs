//! Finds records and fields, 64 bytes at a time.
//!
//! Each block becomes a bit mask for each special byte. What lies between quotes is the running
//! XOR of the quote mask, provided that every quote opens or closes a field. A quote that would
//! open one but is not at a field's start (`12" pipe`) is text: it is struck from the mask, and
//! the XOR is taken again. So the result is exactly a byte-by-byte parser's, with no second
//! path; the tests hold it against one, for each set of instructions.

/// The special bytes of a delimited file, all ASCII.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// A space after the delimiter belongs to it, as people type: `1, "a, b"`.
    pub is_padded: bool,
}

impl Dialect {
    /// Every line is a record of one field.
    pub const LINES: Self = Self { delimiter: b'\n', quote: None, is_padded: false };

    /// Whether a record has nothing but delimiters, quotes and spaces.
    pub fn is_blank(self, record: &[u8]) -> bool {
        record
            .iter()
            .all(|&byte| byte == b' ' || byte == self.delimiter || Some(byte) == self.quote)
    }
}

/// A record that is not empty, without its line end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// The line breaks before it, counted from where the scan began.
    pub line: u32,
}

impl Span {
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// Appends the records that end in `text[start..]`, where one starts. `after_cr` tells whether a
/// CR came just before. Returns the unfinished rest, as an empty span at its start.
pub fn find_records(
    text: &[u8],
    start: usize,
    after_cr: bool,
    dialect: Dialect,
    spans: &mut Vec<Span>,
) -> Span {
    let next = Span { start: start as u32, end: start as u32, line: 0 };
    let mut records = Records { spans, next, lines: 0, after_cr: u64::from(after_cr) };
    Instructions::best().scan(text, start, dialect, &mut records);
    Span { end: records.next.start, ..records.next }
}

struct Records<'a> {
    spans: &'a mut Vec<Span>,
    next: Span,
    lines: u32,
    after_cr: u64,
}

impl Visitor for Records<'_> {
    #[inline(always)]
    fn visit(&mut self, base: u32, block: Block) {
        let breaks = block.cr | (block.lf & !(block.cr << 1 | self.after_cr));
        let mut ends = (block.cr | block.lf) & !block.quoted;
        while ends != 0 {
            let end = base + ends.trailing_zeros();
            if end > self.next.start {
                self.spans.push(Span { end, ..self.next });
            }
            self.next.start = end + 1;
            self.next.line = self.lines + (breaks & (ends ^ (ends - 1))).count_ones();
            ends &= ends - 1;
        }
        self.lines += breaks.count_ones();
        self.after_cr = block.cr >> 63;
    }
}

/// The fields of some whole records. Finding others reuses the memory.
#[derive(Default)]
pub struct Fields {
    /// Where each field starts; the next entry, less one, is where it ends.
    starts: Vec<u32>,
    count: usize,
    /// The first field of each record that is not empty, and how many it has.
    pub rows: Vec<(u32, u32)>,
    first: u32,
    /// Places of text that follows a closing quote, in order.
    pub junk: Vec<u32>,
    /// Whether any field has a doubled quote.
    pub has_escapes: bool,
}

impl Fields {
    /// Splits `text[start..]`, which must end with a line end.
    pub fn find(&mut self, text: &[u8], start: usize, dialect: Dialect) {
        self.find_with(Instructions::best(), text, start, dialect);
    }

    /// The records that were found in `text`, without the space after each delimiter.
    pub fn unpadded(&self, text: &[u8]) -> Vec<u8> {
        let mut unpadded = Vec::with_capacity(text.len());
        for &(first, count) in &self.rows {
            for field in first..first + count {
                let with_end = &text[self.range(field).start..=self.range(field).end];
                unpadded.extend_from_slice(
                    with_end.strip_prefix(b" ").filter(|_| field > first).unwrap_or(with_end),
                );
            }
        }
        unpadded
    }

    fn find_with(
        &mut self,
        instructions: Instructions,
        text: &[u8],
        start: usize,
        dialect: Dialect,
    ) {
        self.starts.resize(self.starts.len().max(1), 0);
        self.starts[0] = start as u32;
        (self.count, self.first, self.has_escapes) = (0, 0, false);
        self.rows.clear();
        self.junk.clear();
        instructions.scan(text, start, dialect, self);
    }

    /// Where each field starts. One ends a byte before the next starts.
    pub fn starts(&self) -> &[u32] {
        &self.starts[..=self.count]
    }

    /// The bytes of a field, quotes included.
    #[inline]
    pub fn range(&self, field: u32) -> std::ops::Range<usize> {
        let pair = &self.starts[field as usize..field as usize + 2];
        pair[0] as usize..pair[1] as usize - 1
    }
}

impl Visitor for Fields {
    #[inline(always)]
    fn visit(&mut self, base: u32, block: Block) {
        let ends = (block.delimiters | block.cr | block.lf) & !block.quoted;
        if self.starts.len() < self.count + 65 {
            self.starts.resize(self.count * 2 + 65, 0);
        }
        // Eight at a time, too many rather than a branch for each.
        let mut rest = ends;
        for eight in self.starts[self.count + 1..][..64].chunks_exact_mut(8) {
            for start in eight {
                *start = base + rest.trailing_zeros() + 1;
                rest &= rest.wrapping_sub(1);
            }
            if rest == 0 {
                break;
            }
        }
        let mut stops = (block.cr | block.lf) & !block.quoted;
        while stops != 0 {
            let next = self.count as u32 + (ends & (stops ^ (stops - 1))).count_ones();
            if next - self.first > 1 || !self.range(self.first).is_empty() {
                self.rows.push((self.first, next - self.first));
            }
            self.first = next;
            stops &= stops - 1;
        }
        self.count += ends.count_ones() as usize;
        self.has_escapes |= block.escapes != 0;
        let mut junk = block.junk;
        while junk != 0 {
            self.junk.push(base + junk.trailing_zeros());
            junk &= junk - 1;
        }
    }
}

/// One bit for each of 64 bytes.
#[derive(Clone, Copy)]
struct Block {
    delimiters: u64,
    cr: u64,
    lf: u64,
    quoted: u64,
    /// The second quotes of doubled ones.
    escapes: u64,
    /// Bytes right after a closing quote that do not end the field.
    junk: u64,
}

trait Visitor {
    fn visit(&mut self, base: u32, block: Block);
}

/// What a block has to know of the one before.
struct Quotes {
    /// All ones if it ended inside quotes.
    inside: u64,
    may_open: u64,
    just_closed: u64,
    after_delimiter: u64,
}

impl Quotes {
    #[inline(always)]
    fn block(&mut self, dialect: Dialect, valid: u64, equal: impl Fn(u8) -> u64) -> Block {
        let (delimiters, cr, lf) = (equal(dialect.delimiter) & valid, equal(b'\r'), equal(b'\n'));
        let separators = delimiters | cr | lf;
        let pads = if dialect.is_padded {
            equal(b' ') & (delimiters << 1 | self.after_delimiter)
        } else {
            0
        };
        let mut quotes = dialect.quote.map_or(0, &equal) & valid;
        let quoted = loop {
            let quoted =
                [1, 2, 4, 8, 16, 32].iter().fold(quotes, |xor, by| xor ^ (xor << by)) ^ self.inside;
            let strays = quotes & quoted & !((separators | pads | quotes) << 1 | self.may_open);
            if strays == 0 {
                break quoted;
            }
            quotes ^= strays & strays.wrapping_neg();
        };
        let closing = quotes & !quoted;
        let after_closing = closing << 1 | self.just_closed;
        *self = Self {
            inside: (quoted >> 63).wrapping_neg(),
            may_open: (separators | pads | quotes) >> 63,
            after_delimiter: delimiters >> 63,
            just_closed: closing >> 63,
        };
        let junk = after_closing & !(separators | quotes) & valid;
        Block { delimiters, cr, lf, quoted, escapes: after_closing & quotes, junk }
    }
}

#[inline(always)]
fn scan_blocks(
    text: &[u8],
    start: usize,
    dialect: Dialect,
    visitor: &mut impl Visitor,
    equal: impl Fn(&[u8; 64], u8) -> u64,
) {
    let mut quotes = Quotes { inside: 0, may_open: 1, just_closed: 0, after_delimiter: 0 };
    let (blocks, tail) = text[start..].as_chunks::<64>();
    let mut base = start as u32;
    for block in blocks {
        visitor.visit(base, quotes.block(dialect, u64::MAX, |byte| equal(block, byte)));
        base += 64;
    }
    let mut last = [0; 64];
    last[..tail.len()].copy_from_slice(tail);
    visitor.visit(base, quotes.block(dialect, (1 << tail.len()) - 1, |byte| equal(&last, byte)));
}

/// A set of instructions that this processor has.
#[derive(Debug, Clone, Copy)]
enum Instructions {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Instructions {
    /// All that there are, the best last. No value is made anywhere else.
    fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector = {
            let has_bits = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt");
            [
                (has_bits && is_x86_feature_detected!("avx2")).then_some(Self::Avx2),
                (has_bits && is_x86_feature_detected!("avx512bw")).then_some(Self::Avx512),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector: [Option<Self>; 0] = [];
        std::iter::once(Self::Portable).chain(vector.into_iter().flatten())
    }

    fn best() -> Self {
        Self::available().last().unwrap_or(Self::Portable)
    }

    fn scan(self, text: &[u8], start: usize, dialect: Dialect, visitor: &mut impl Visitor) {
        match self {
            Self::Portable => scan_blocks(text, start, dialect, visitor, equal_by_words),
            // SAFETY: `available` has seen that the processor has these instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => unsafe { x86::scan_avx2(text, start, dialect, visitor) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => unsafe { x86::scan_avx512(text, start, dialect, visitor) },
        }
    }
}

#[inline(always)]
fn equal_by_words(block: &[u8; 64], byte: u8) -> u64 {
    const LOW_SEVEN: u64 = u64::from_le_bytes([0x7f; 8]);
    block.as_chunks::<8>().0.iter().rev().fold(0, |mask, &word| {
        let differences = u64::from_le_bytes(word) ^ u64::from_le_bytes([byte; 8]);
        let zeros = !(((differences & LOW_SEVEN) + LOW_SEVEN) | differences | LOW_SEVEN);
        // The product gathers each byte's bit in the top byte.
        mask << 8 | (zeros >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Dialect, Visitor, scan_blocks};

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub(super) fn scan_avx2(
        text: &[u8],
        start: usize,
        dialect: Dialect,
        visitor: &mut impl Visitor,
    ) {
        scan_blocks(text, start, dialect, visitor, |block, byte| {
            let halves: [__m256i; 2] = bytemuck::cast(*block);
            let equal =
                |half| _mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8)));
            u64::from(equal(halves[0]) as u32) | u64::from(equal(halves[1]) as u32) << 32
        });
    }

    #[target_feature(enable = "avx512bw,bmi1,popcnt")]
    pub(super) fn scan_avx512(
        text: &[u8],
        start: usize,
        dialect: Dialect,
        visitor: &mut impl Visitor,
    ) {
        scan_blocks(text, start, dialect, visitor, |block, byte| {
            _mm512_cmpeq_epi8_mask(bytemuck::cast(*block), _mm512_set1_epi8(byte as i8))
        });
    }
}

#[cfg(test)]
mod tests {
    use csv_core::{ReadFieldResult, Reader};
    use rand::prelude::*;

    use super::*;

    const CSV: Dialect = Dialect { delimiter: b',', quote: Some(b'"'), is_padded: false };

    /// The fields of each whole record, by a parser that takes one byte at a time.
    fn expected(mut text: &[u8]) -> Vec<Vec<Vec<u8>>> {
        let (mut reader, mut records, mut record) = (Reader::new(), Vec::new(), Vec::new());
        while !text.is_empty() {
            let mut field = [0; 1024];
            let (result, read, written) = reader.read_field(text, &mut field);
            text = &text[read..];
            if let ReadFieldResult::Field { record_end } = result {
                record.push(field[..written].to_vec());
                records.extend(record_end.then(|| std::mem::take(&mut record)));
            }
        }
        records
    }

    #[test]
    fn every_set_of_instructions_splits_as_csv_core_does() {
        let mut random = StdRng::seed_from_u64(1);
        let mut fields = Fields::default();
        for _ in 0..2000 {
            let alphabet = &b"\"\",\n\r,abcd\xc3\x80efghijklmnop"
                [random.random_range(0..4)..random.random_range(7..24)];
            let mut text: Vec<u8> = (0..random.random_range(0..300))
                .map(|_| *alphabet.choose(&mut random).unwrap())
                .collect();
            text.push(b'\n');
            let records = expected(&text);
            for instructions in Instructions::available() {
                fields.find_with(instructions, &text, 0, CSV);
                let value = |field| {
                    expected(&[&text[fields.range(field)], b",\n"].concat()).remove(0).remove(0)
                };
                let found: Vec<Vec<_>> = fields
                    .rows
                    .iter()
                    .map(|&(first, n)| (first..first + n).map(value).collect())
                    .collect();
                assert_eq!(found, records, "{instructions:?} on {}", text.escape_ascii());
            }
            let mut spans = Vec::new();
            find_records(&text, 0, false, CSV, &mut spans);
            assert_eq!(spans.len(), records.len());
            for (span, &(first, count)) in spans.iter().zip(&fields.rows) {
                assert_eq!(
                    span.start as usize..span.end as usize,
                    fields.range(first).start..fields.range(first + count - 1).end
                );
                let before =
                    String::from_utf8_lossy(&text[..span.start as usize]).replace("\r\n", "\n");
                assert_eq!(span.line as usize, before.matches(['\r', '\n']).count());
            }
        }
    }
}
