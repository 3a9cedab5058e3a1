//! Dividing magnitudes, as in [`super::digits`].

use super::digits::{funnel, join};

/// From this many digits, the faster ways to divide by one digit repay their preparation.
const LONG: usize = 32;

/// A digit with its top bit set, and the reciprocal that turns division by it into multiplication
/// (Möller and Granlund, "Improved division by invariant integers").
#[derive(Clone, Copy)]
struct Reciprocal {
    divisor: u64,
    inverse: u64,
}

impl Reciprocal {
    #[inline]
    fn new(divisor: u64) -> Reciprocal {
        Reciprocal { divisor, inverse: (join(!divisor, u64::MAX) / divisor as u128) as u64 }
    }

    /// Quotient and remainder of two digits, where `high` is less than the divisor.
    #[inline]
    fn divide(self, high: u64, low: u64) -> (u64, u64) {
        let estimate = (self.inverse as u128 * high as u128).wrapping_add(join(high, low));
        let mut quotient = ((estimate >> 64) as u64).wrapping_add(1);
        let mut remainder = low.wrapping_sub(quotient.wrapping_mul(self.divisor));
        let over = ((remainder > estimate as u64) as u64).wrapping_neg();
        quotient = quotient.wrapping_add(over);
        remainder = remainder.wrapping_add(self.divisor & over);
        if remainder >= self.divisor {
            // This almost never happens. Keeping it a branch keeps it off the critical path.
            std::hint::black_box(());
            return (quotient + 1, remainder - self.divisor);
        }
        (quotient, remainder)
    }
}

/// A divisor of one digit, shifted up for its reciprocal. Dividends are shifted as they are read.
#[derive(Clone, Copy)]
struct Divisor {
    shift: u32,
    reciprocal: Reciprocal,
}

impl Divisor {
    #[inline]
    fn new(digit: u64) -> Divisor {
        let shift = digit.leading_zeros();
        Divisor { shift, reciprocal: Reciprocal::new(digit << shift) }
    }

    /// Quotient and remainder of two digits, where `remainder` is less than the divisor.
    #[inline(always)]
    fn step(self, remainder: u64, digit: u64) -> (u64, u64) {
        let high = funnel(remainder, digit, self.shift);
        let (quotient, remainder) = self.reciprocal.divide(high, digit << self.shift);
        (quotient, remainder >> self.shift)
    }

    /// Goes on from `remainder`, and hands each digit of the quotient to `quotient` with its index.
    #[inline(always)]
    fn divide(self, remainder: u64, digits: &[u64], mut quotient: impl FnMut(usize, u64)) -> u64 {
        let Some(&top) = digits.last() else { return remainder };
        let mut shifted = funnel(remainder, top, self.shift);
        for index in (0..digits.len()).rev() {
            let below = if index == 0 { 0 } else { digits[index - 1] };
            let digit;
            (digit, shifted) =
                self.reciprocal.divide(shifted, funnel(digits[index], below, self.shift));
            quotient(index, digit);
        }
        shifted >> self.shift
    }

    /// The first five powers of 2^64 modulo the divisor, if it is small enough that five products
    /// with them can be added in two digits.
    fn powers(self) -> Option<[u64; 5]> {
        let mut power = self.step(0, 1).1;
        (self.shift >= 3).then(|| {
            std::array::from_fn(|_| {
                power = self.step(power, 0).1;
                power
            })
        })
    }

    /// The remainder that [`Divisor::divide`] gives, by multiplications that run side by side.
    #[inline]
    fn fold(self, powers: &[u64; 5], remainder: u64, blocks: &[[u64; 4]]) -> u64 {
        let sum = blocks.iter().rfold(u128::from(remainder), |sum, &[a, b, c, d]| {
            let digits = [b, c, d, sum as u64, (sum >> 64) as u64];
            let products = digits.iter().zip(powers).map(|(&x, &y)| u128::from(x) * u128::from(y));
            products.fold(u128::from(a), |sum, product| sum + product)
        });
        self.step(self.step(0, (sum >> 64) as u64).1, sum as u64).1
    }
}

pub fn remainder_by_digit(dividend: &[u64], digit: u64) -> u64 {
    let divisor = Divisor::new(digit);
    let Some(powers) = (dividend.len() >= LONG).then(|| divisor.powers()).flatten() else {
        return divisor.divide(0, dividend, |_, _| ());
    };
    let (blocks, top) = dividend.as_chunks();
    divisor.fold(&powers, divisor.divide(0, top, |_, _| ()), blocks)
}

/// `out` is as long as `dividend`.
///
/// Each step of a division waits for the one before. A long dividend is therefore cut into lanes
/// that advance together, after folding has found the remainder that each starts from.
pub fn quotient_by_digit(out: &mut [u64], dividend: &[u64], digit: u64) {
    const LANES: usize = 3;
    let divisor = Divisor::new(digit);
    let powers = (dividend.len() >= LONG).then(|| divisor.powers()).flatten();
    let width = if powers.is_some() { dividend.len() / (4 * LANES) * 4 } else { 0 };
    let (lanes, top) = dividend.split_at(LANES * width);
    let (out, top_out) = out.split_at_mut(LANES * width);
    let mut remainders = [divisor.divide(0, top, |index, digit| top_out[index] = digit); LANES];
    let Some(powers) = powers else { return };
    let lanes: [_; LANES] = std::array::from_fn(|lane| &lanes[lane * width..][..width]);
    for lane in (1..LANES).rev() {
        remainders[lane - 1] = divisor.fold(&powers, remainders[lane], lanes[lane].as_chunks().0);
    }
    let mut outs = out.chunks_exact_mut(width);
    let outs: [_; LANES] = std::array::from_fn(|_| &mut outs.next().expect("a lane")[..width]);
    for index in (0..width).rev() {
        for lane in 0..LANES {
            (outs[lane][index], remainders[lane]) =
                divisor.step(remainders[lane], lanes[lane][index]);
        }
    }
}

/// Knuth's algorithm D, for a divisor of two or more digits. `work` is one digit longer than
/// `dividend`. The remainder is left in its first `divisor.len()` digits and the quotient in the rest.
pub fn divide(work: &mut [u64], dividend: &[u64], divisor: &[u64]) {
    let width = divisor.len();
    work[..dividend.len()].copy_from_slice(dividend);
    work[dividend.len()] = 0;
    // Only the estimate needs normalised operands, so their top digits are shifted as they are read.
    let shift = divisor[width - 1].leading_zeros();
    let top_digit = |digits: &[u64], index: usize| {
        funnel(digits[index], if index == 0 { 0 } else { digits[index - 1] }, shift)
    };
    let (first, second) = (top_digit(divisor, width - 1), top_digit(divisor, width - 2));
    let reciprocal = Reciprocal::new(first);
    for start in (0..work.len() - width).rev() {
        let window = &mut work[start..=start + width];
        let (high, middle) = (top_digit(window, width), top_digit(window, width - 1));
        let mut estimate = u64::MAX;
        if high < first {
            let remainder;
            (estimate, remainder) = reciprocal.divide(high, middle);
            if estimate as u128 * second as u128 > join(remainder, top_digit(window, width - 2)) {
                estimate -= 1;
            }
        }
        let mut borrow = 0;
        for (digit, factor) in window.iter_mut().zip(divisor) {
            let (product, carry) = factor.carrying_mul(estimate, borrow);
            let under;
            (*digit, under) = digit.overflowing_sub(product);
            borrow = carry + under as u64;
        }
        let mut top = window[width].wrapping_sub(borrow);
        while top != 0 {
            let mut carry = false;
            for (digit, &addend) in window.iter_mut().zip(divisor) {
                (*digit, carry) = digit.carrying_add(addend, carry);
            }
            top = top.wrapping_add(carry as u64);
            estimate -= 1;
        }
        window[width] = estimate;
    }
}

#[cfg(test)]
mod tests {
    use dashu_int::UBig;

    use super::*;

    /// Magnitudes built from the digits at which carries and estimates go wrong.
    fn awkward() -> Vec<Vec<u64>> {
        let digits = [0, 1, 3, 1 << 63, (1 << 63) - 1, u64::MAX - 1, u64::MAX];
        let mut all = vec![vec![]];
        let mut last = 0..1;
        for _ in 0..4 {
            for index in last.clone() {
                for digit in digits {
                    all.push([&all[index][..], &[digit]].concat());
                }
            }
            last = last.end..all.len();
        }
        // Long enough to be folded, and to be divided in lanes.
        for length in LONG..LONG + 9 {
            all.push(vec![u64::MAX; length]);
            all.push((1..=length as u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect());
        }
        all.extend([[1 << 60], [(1 << 61) - 1], [1 << 61], [1_000_000_007]].map(Vec::from));
        all.retain(|digits| digits.last().is_some_and(|&top| top != 0));
        all
    }

    #[test]
    fn division_agrees_with_dashu() {
        let all = awkward();
        for a in &all {
            for b in all.iter().filter(|b| b.len() <= a.len().min(3)) {
                let mut work = vec![0; a.len() + 1];
                if let [digit] = b[..] {
                    work[0] = remainder_by_digit(a, digit);
                    quotient_by_digit(&mut work[1..], a, digit);
                } else {
                    divide(&mut work, a, b);
                }
                let (remainder, quotient) = work.split_at(b.len());
                let (a, b) = (UBig::from_words(a), UBig::from_words(b));
                assert_eq!(UBig::from_words(quotient), &a / &b, "{a} div {b}");
                assert_eq!(UBig::from_words(remainder), &a % &b, "{a} rem {b}");
            }
        }
    }
}
