//! The primitives that a graph is made of.

use kriglet::number::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    /// a·b + c, rounded twice, as the chip does it.
    MulAdd,
    /// a·b·c.
    MulMul,
    /// (a − b)² + c.
    SquaredDifferenceAdd,
    /// c where a < b, and otherwise d.
    IfLess,
    Abs,
    Sqrt,
    Recip,
    Exp2,
    Exp2Neg,
    Log2,
    SinTurns,
    CosTurns,
    Arcsine,
    Erfc,
    Squarable,
}

impl Op {
    /// Applies the primitive. It asks `argument` only for those that it takes.
    #[inline(always)]
    pub fn apply<N: Number>(self, argument: impl Fn(usize) -> N) -> N {
        let a = argument(0);
        match self {
            Self::Add => a + argument(1),
            Self::Sub => a - argument(1),
            Self::Mul => a * argument(1),
            Self::Div => a / argument(1),
            Self::Neg => -a,
            Self::MulAdd => a * argument(1) + argument(2),
            Self::MulMul => a * argument(1) * argument(2),
            Self::SquaredDifferenceAdd => (a - argument(1)).square() + argument(2),
            Self::IfLess => {
                let (less, otherwise) = (argument(2), argument(3));
                a.if_less(argument(1), move || less, move || otherwise)
            }
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Recip => a.recip(),
            Self::Exp2 => a.exp2(),
            Self::Exp2Neg => a.exp2_neg(),
            Self::Log2 => a.log2(),
            Self::SinTurns => a.sin_turns(),
            Self::CosTurns => a.cos_turns(),
            Self::Arcsine => a.arcsine(argument(1)),
            Self::Erfc => a.erfc(),
            Self::Squarable => a.squarable(),
        }
    }
}
