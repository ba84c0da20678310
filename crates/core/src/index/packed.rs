//! Keys, compressed so that any one can be read without the others.
//!
//! Neighbouring keys mostly differ in a few bytes, so each is stored as what it shares with the
//! one before at its start and its end, and the bytes between. Every 16th stands alone. A run
//! needs one key in a hundred, from all over; a general compressor would have to unpack them all.

use crate::cells::{put_varint, take_varint};

const GROUP: usize = 16;

/// Appends the offset of each group, then the groups.
pub(super) fn pack<'a>(keys: impl ExactSizeIterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + keys.len().div_ceil(GROUP) * 8, 0);
    let mut before: &[u8] = &[];
    for (at, key) in keys.enumerate() {
        if at % GROUP == 0 {
            let offset = (out.len() - start) as u64;
            out[start + at / GROUP * 8..][..8].copy_from_slice(&offset.to_le_bytes());
            before = &[];
        }
        let head = key.iter().zip(before).take_while(|(a, b)| a == b).count();
        let tails = key[head..].iter().rev().zip(before[head..].iter().rev());
        let tail = tails.take_while(|(a, b)| a == b).count();
        let middle = &key[head..key.len() - tail];
        if head | tail | middle.len() < 0x80 {
            out.extend_from_slice(&[head as u8, tail as u8, middle.len() as u8]);
        } else {
            [head, tail, middle.len()].into_iter().for_each(|number| put_varint(out, number));
        }
        // Mostly a byte or two, for which a call to copy costs more than the copying.
        middle.iter().for_each(|&byte| out.push(byte));
        before = key;
    }
}

/// Reads packed keys, fastest in their order.
#[derive(Default)]
pub(super) struct Cursor {
    /// The number of the key after `key`.
    next: usize,
    offset: usize,
    key: Vec<u8>,
    spare: Vec<u8>,
}

impl Cursor {
    /// Forgets where it was, to read other keys.
    pub fn reset(&mut self) {
        self.next = 0;
    }

    /// Key number `at`, or `None` if `packed` is not what [`pack`] wrote.
    pub fn get(&mut self, packed: &[u8], at: usize) -> Option<&[u8]> {
        if self.next <= at - at % GROUP || self.next > at + 1 {
            self.next = at - at % GROUP;
            self.offset =
                u64::from_le_bytes(*packed.get(at / GROUP * 8..)?.first_chunk()?) as usize;
        }
        let mut rest = packed.get(self.offset..)?;
        while self.next <= at {
            let (head, tail) = (take_varint(&mut rest)?, take_varint(&mut rest)?);
            let length = take_varint(&mut rest)?;
            self.spare.clear();
            self.spare.extend_from_slice(self.key.get(..head)?);
            self.spare.extend_from_slice(rest.split_off(..length)?);
            self.spare.extend_from_slice(&self.key[self.key.len().checked_sub(tail)?..]);
            std::mem::swap(&mut self.key, &mut self.spare);
            self.next += 1;
        }
        self.offset = packed.len() - rest.len();
        Some(&self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_can_be_read_in_any_order() {
        let key = |n: usize| format!("{}{}", "aa".repeat(n % 70), n * n % 11).repeat(n % 3);
        let keys: Vec<String> = (0..200).map(key).collect();
        let mut packed = Vec::new();
        pack(keys.iter().map(String::as_bytes), &mut packed);
        let mut cursor = Cursor::default();
        for at in (0..200).chain((0..200).rev()).chain((0..400).map(|n| n / 2 * 37 % 200)) {
            assert_eq!(cursor.get(&packed, at), Some(keys[at].as_bytes()));
        }
    }
}
