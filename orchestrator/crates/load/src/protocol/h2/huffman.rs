//! Decodes the Huffman code of HPACK.

use crate::Failure;

/// The bits in the code of each byte, and last in that of the end mark (RFC 7541, appendix B). The
/// code is canonical: shorter codes come first, and those of one length count up by symbol.
const LENGTHS: [u8; 257] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28,
    28, 28, 28, 28, 28, 28, 28, 28, 6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5,
    5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10, 13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7,
    7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6, 15, 5, 6, 5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6,
    6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28, 20, 22, 20, 20, 22, 22, 22, 23, 22,
    23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24, 22,
    21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20,
    22, 22, 22, 23, 22, 22, 23, 26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19,
    21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27, 20, 24, 20, 21, 22, 21, 21, 23, 22,
    22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26, 30,
];
const SHORTEST: usize = 5;
const LONGEST: usize = 30;

struct Code {
    /// In the order of their codes.
    symbols: [u16; 257],
    /// For each length: its first code, the place of that code's symbol, and how many it has.
    ranges: [(u32, u32, u32); LONGEST + 1],
}

const CODE: Code = {
    let (mut symbols, mut ranges) = ([0; 257], [(0, 0, 0); LONGEST + 1]);
    let (mut length, mut code, mut place) = (SHORTEST, 0, 0);
    while length <= LONGEST {
        let (first, mut symbol) = (place, 0);
        while symbol < LENGTHS.len() {
            if LENGTHS[symbol] as usize == length {
                symbols[place as usize] = symbol as u16;
                place += 1;
            }
            symbol += 1;
        }
        ranges[length] = (code, first, place - first);
        code = (code + place - first) << 1;
        length += 1;
    }
    Code { symbols, ranges }
};

pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> Result<(), Failure> {
    let (mut bytes, mut bits, mut count) = (input.iter(), 0u64, 0);
    loop {
        while count <= 56
            && let Some(&byte) = bytes.next()
        {
            bits |= u64::from(byte) << (56 - count);
            count += 8;
        }
        let symbol = (SHORTEST..=LONGEST.min(count)).find_map(|length| {
            let (first, place, codes) = CODE.ranges[length];
            let nth = ((bits >> (64 - length)) as u32).wrapping_sub(first);
            (nth < codes).then(|| (CODE.symbols[(place + nth) as usize], length))
        });
        let Some((symbol, length)) = symbol else {
            // What is left has to be padding: less than a byte, and all ones.
            let is_padding = count < 8 && bits.leading_ones() as usize == count;
            return is_padding.then_some(()).ok_or(Failure::BadCompression);
        };
        out.push(symbol.try_into().map_err(|_| Failure::BadCompression)?);
        (bits, count) = (bits << length, count - length);
    }
}

/// The inverse, for tests.
#[cfg(test)]
pub(super) fn encode(text: &[u8]) -> Vec<u8> {
    let mut bits = Vec::new();
    for &byte in text {
        let length = usize::from(LENGTHS[usize::from(byte)]);
        let place = CODE.symbols.iter().position(|&it| it == u16::from(byte));
        let (first, first_place, _) = CODE.ranges[length];
        let code = first + place.unwrap() as u32 - first_place;
        bits.extend((0..length).rev().map(|bit| (code >> bit & 1) as u8));
    }
    bits.resize(bits.len().next_multiple_of(8), 1);
    let byte = |bits: &[u8]| bits.iter().fold(0, |byte, bit| byte << 1 | bit);
    bits.chunks(8).map(byte).collect()
}
