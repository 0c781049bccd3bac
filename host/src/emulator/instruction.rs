//! Decodes as much of a Thumb or RISC-V instruction as its timing depends on.

/// The instructions that are timed alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Call,
    Load,
    /// Into one of the FPU's doubles.
    LoadDouble,
    /// A store from a core register at a fixed offset is buffered.
    Store {
        is_buffered: bool,
    },
    /// Any other load or store of two words.
    Pair,
    /// A load or a store of a list of registers.
    Several {
        words: u32,
        returns: bool,
    },
    /// A table branch, a move of two registers, or the high half of a product on RISC-V.
    TwoSteps,
    MultiplyAdd,
    LongMultiply,
    LongMultiplyAdd,
    Divide,
    /// A sum, a product or a conversion in the FPU.
    Float,
    FloatMultiplyAdd,
    /// A quotient or a square root.
    FloatDivide,
}

/// A bit for each of the 16 core registers, and then for each of the FPU's singles.
type Registers = u64;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub kind: Kind,
    /// In bytes.
    pub size: u64,
    /// The result of a load or of the FPU's arithmetic.
    pub writes: Registers,
    /// A load's address, or the FPU's operands.
    pub reads: Registers,
}

type Decoded = (Kind, Registers, Registers);

/// `count` bits of `word`, from bit `low` up.
fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

fn halfword(code: &mut &[u8]) -> Option<u32> {
    Some(u16::from_le_bytes(*code.split_off(..2)?.first_chunk()?).into())
}

impl Instruction {
    /// Takes the first instruction off `code`.
    pub fn thumb(code: &mut &[u8]) -> Option<Self> {
        let (size, (kind, writes, reads)) = match halfword(code)? {
            first @ 0xE800.. => (4, wide_thumb(first << 16 | halfword(code)?)),
            only => (2, narrow_thumb(only)),
        };
        Some(Self { kind, size, writes, reads })
    }

    /// Likewise, with no registers.
    pub fn riscv(code: &mut &[u8]) -> Option<Self> {
        let first = halfword(code)?;
        let (size, kind) = match (bits(first, 0, 2), bits(first, 13, 3)) {
            (3, _) => (4, wide_riscv(halfword(code)? << 16 | first)),
            (0 | 2, 2 | 3) => (2, Kind::Load),
            _ => (2, Kind::Plain),
        };
        Some(Self { kind, size, writes: 0, reads: 0 })
    }
}

fn wide_riscv(word: u32) -> Kind {
    match (bits(word, 0, 7), bits(word, 25, 7), bits(word, 12, 3)) {
        (0x03 | 0x07, ..) => Kind::Load,
        (0x33, 1, 1..=3) => Kind::TwoSteps,
        (0x33, 1, 4..) => Kind::Divide,
        (0x43 | 0x47 | 0x4B | 0x4F, ..) => Kind::FloatMultiplyAdd,
        (0x53, 0x0C | 0x2C, _) => Kind::FloatDivide,
        _ => Kind::Plain,
    }
}

fn narrow_thumb(word: u32) -> Decoded {
    let register = |low: u32| 1 << bits(word, low, 3);
    let several =
        |listed: u32, returns| (Kind::Several { words: bits(word, 0, listed).count_ones(), returns }, 0, 0);
    match word >> 8 {
        0x48..=0x4F | 0x98..=0x9F => (Kind::Load, register(8), 0),
        0x50..=0x55 => (Kind::Store { is_buffered: false }, 0, 0),
        0x56..=0x5F => (Kind::Load, register(0), register(3) | register(6)),
        0x68..=0x6F | 0x78..=0x7F | 0x88..=0x8F => (Kind::Load, register(0), register(3)),
        0x60..=0x97 => (Kind::Store { is_buffered: true }, 0, 0),
        0xB4 | 0xB5 | 0xBC => several(9, false),
        0xBD => several(9, true),
        0xC0..=0xCF => several(8, false),
        _ => (Kind::Plain, 0, 0),
    }
}

fn wide_thumb(word: u32) -> Decoded {
    let (is, register) = (|mask: u32, value: u32| word & mask == value, |low: u32| 1 << bits(word, low, 4));
    let is_indexed = is(0x0080_0FC0, 0) && bits(word, 16, 4) != 15;
    let kind = match () {
        () if is(0xEC00_0E00, 0xEC00_0A00) => return floating(word),
        () if is(0xFE10_0000, 0xF810_0000) => {
            return (Kind::Load, register(12), register(16) | if is_indexed { register(0) } else { 0 });
        }
        () if is(0xFE10_0000, 0xF800_0000) => Kind::Store { is_buffered: !is_indexed },
        () if is(0xFE40_0000, 0xE800_0000) => {
            Kind::Several { words: bits(word, 0, 16).count_ones(), returns: false }
        }
        () if is(0xFF60_0000, 0xE840_0000) => Kind::TwoSteps,
        () if is(0xFE40_0000, 0xE840_0000) => Kind::Pair,
        () if is(0xF800_D000, 0xF000_D000) => Kind::Call,
        () if is(0xFFF0_0000, 0xFB00_0000) && bits(word, 12, 4) != 15 => Kind::MultiplyAdd,
        () if is(0xFFD0_0000, 0xFB80_0000) => Kind::LongMultiply,
        () if is(0xFFD0_0000, 0xFB90_0000) => Kind::Divide,
        () if is(0xFFD0_0000, 0xFBC0_0000) => Kind::LongMultiplyAdd,
        () => Kind::Plain,
    };
    (kind, 0, 0)
}

/// The FPU's instructions. `d`, `n` and `m` are their registers, as Arm's manual names them.
fn floating(word: u32) -> Decoded {
    let (is, is_set) = (|mask: u32, value: u32| word & mask == value, |bit: u32| bits(word, bit, 1) == 1);
    let (is_double, is_load) = (is_set(8), is_set(20));
    let register = |is_double: bool, low: u32, extra: u32| match is_double {
        true => 3 << (16 + 2 * bits(word, low, 4)),
        false => 1 << (16 + 2 * bits(word, low, 4) + bits(word, extra, 1)),
    };
    let [d, n, m] = [(12, 22), (16, 7), (0, 5)].map(|(low, extra)| register(is_double, low, extra));
    if !is_set(25) {
        return match () {
            () if is(0x01E0_0000, 0x0040_0000) => {
                (Kind::TwoSteps, 0, if is_load { m | m << u32::from(!is_double) } else { 0 })
            }
            () if !is(0x0120_0000, 0x0100_0000) => {
                (Kind::Several { words: bits(word, 0, 8), returns: false }, 0, 0)
            }
            () if is_load => {
                (if is_double { Kind::LoadDouble } else { Kind::Load }, d, 1 << bits(word, 16, 4))
            }
            () => (if is_double { Kind::Pair } else { Kind::Store { is_buffered: false } }, 0, d),
        };
    }
    if is_set(4) {
        return (Kind::Plain, 0, if is(0x00F0_0000, 0x0010_0000) { n } else { 0 });
    }
    match (bits(word, 20, 4) & 0b1011, bits(word, 16, 4), bits(word, 6, 2)) {
        (0b1011, 0b1100.., _) if is_set(28) => (Kind::Float, register(false, 12, 22), m),
        (0b1011, ..) if is_set(28) => (Kind::Plain, 0, m),
        _ if is_set(28) => (Kind::Plain, 0, n | m),
        (0b0010 | 0b0011, ..) => (Kind::Float, d, n | m),
        (0b1000, ..) => (Kind::FloatDivide, d, n | m),
        (..0b1011, ..) => (Kind::FloatMultiplyAdd, d, n | m),
        // A constant, a square root, the two comparisons, and then moves and conversions.
        (_, _, 0 | 2) => (Kind::Plain, 0, 0),
        (_, 1, 3) => (Kind::FloatDivide, d, m),
        (_, 4, _) => (Kind::Plain, 0, d | m),
        (_, 5, _) => (Kind::Plain, 0, d),
        (_, 7, 3) => (Kind::Float, register(!is_double, 12, 22), m),
        (_, ..8, _) => (Kind::Plain, 0, m),
        (_, 8, _) => (Kind::Float, d, register(false, 0, 5)),
        (_, 12 | 13, _) => (Kind::Float, register(false, 12, 22), m),
        _ => (Kind::Float, d, d),
    }
}
