//! Whole matrix products, which both executors leave to this code.

use softgpu_ir::{Element, Encoding, Product, Rows, Specials, Tiling, eval};

use crate::host::Vectors;

/// The result is computed in tiles of so many rows and columns, whose sums stay in the host's registers.
const ROWS: usize = 4;
const COLUMNS: usize = 16;

const IN_RANGE: &str = "a tile lies inside its matrix";

/// The most elements that a factor has.
const ELEMENTS: usize = 2048;

const fn small(exponent_bits: u8, mantissa_bits: u8, specials: Specials) -> Element {
    Element::Small(Encoding { exponent_bits, mantissa_bits, specials })
}

/// Every type that the lifter gives a whole product.
const TYPES: [Element; 10] = [
    Element::Single,
    Element::Half,
    Element::BrainFloat,
    Element::Byte { signed: true },
    Element::Byte { signed: false },
    small(4, 3, Specials::OneNan),
    small(5, 2, Specials::Ieee),
    small(4, 3, Specials::NanForMinusZero),
    small(5, 2, Specials::NanForMinusZero),
    small(2, 1, Specials::None),
];

fn type_number(element: Element) -> u8 {
    TYPES.iter().position(|&known| known == element).expect("every type is listed") as u8
}

/// A product as a number that compiled code can hold. A change to this needs a new version of the JIT's cache.
pub fn encode(product: Product) -> u64 {
    let Tiling { size, depth, blocks, groups, lanes, rows } = product.tiling;
    let [first, second] = product.elements.map(type_number);
    u64::from_le_bytes([size, depth, blocks, groups, lanes, (rows == Rows::InFours).into(), first, second])
}

pub fn decode(number: u64) -> Product {
    let [size, depth, blocks, groups, lanes, in_fours, first, second] = number.to_le_bytes();
    let rows = if in_fours == 1 { Rows::InFours } else { Rows::InHalves };
    let elements = [first, second].map(|index| TYPES[usize::from(index)]);
    Product { tiling: Tiling { size, depth, blocks, groups, lanes, rows }, elements }
}

/// A factor as binary32s: for each step along the depth, the elements of all its rows or columns.
#[repr(C, align(64))]
struct Unpacked([f32; ELEMENTS]);

thread_local! {
    /// Too large for a wave's stack, and too large to clear for each product.
    static FACTORS: std::cell::RefCell<Box<[Unpacked; 2]>> =
        std::cell::RefCell::new(Box::new([const { Unpacked([0.0; ELEMENTS]) }; 2]));
}

/// `operand` gives a word of the product's list, for all lanes. The words of the result follow each other.
pub fn multiply<'a>(
    vectors: Vectors,
    product: Product,
    operand: impl Fn(usize) -> &'a [u32],
    results: &mut [u32],
) {
    let mut operands = [&[][..]; Product::MAX_OPERANDS];
    for (index, word) in operands[..product.operands()].iter_mut().enumerate() {
        *word = operand(index);
    }
    FACTORS.with_borrow_mut(|factors| match vectors {
        // SAFETY: the engine picks these only where the CPU has AVX2 and FMA.
        Vectors::Avx2 | Vectors::Avx512 => unsafe { with_avx2(product, &operands, results, factors) },
        Vectors::Sse2 => compute(product, &operands, results, factors),
    })
}

#[target_feature(enable = "avx2,fma,f16c")]
fn with_avx2(product: Product, operands: &[&[u32]], results: &mut [u32], factors: &mut [Unpacked; 2]) {
    compute(product, operands, results, factors);
}

#[inline(always)]
fn unpack_as(product: Product, element: Element, words: &[&[u32]], unpacked: &mut Unpacked) {
    let tiling = product.tiling;
    let size = usize::from(tiling.size);
    let bits = element.bits() as usize;
    // The steps whose elements lie side by side in one word.
    let per_word = 32 / bits;
    for first in (0..usize::from(tiling.depth)).step_by(per_word) {
        let (group, place) = tiling.factor_place(element.bits(), first);
        let lanes = words[place / per_word][group * size..][..size].as_chunks::<COLUMNS>().0;
        for step in 0..per_word {
            let numbers = unpacked.0[(first + step) * size..][..size].as_chunks_mut::<COLUMNS>().0;
            for (numbers, lanes) in numbers.iter_mut().zip(lanes) {
                for lane in 0..COLUMNS {
                    numbers[lane] = element.value(lanes[lane] >> (step * bits));
                }
            }
        }
    }
}

/// Each arm is the same call, which the compiler specialises for that type.
#[inline(always)]
fn unpack(product: Product, element: Element, words: &[&[u32]], unpacked: &mut Unpacked) {
    macro_rules! arms {
        ($($index:literal)*) => {
            match type_number(element) {
                $($index => unpack_as(product, TYPES[$index], words, unpacked),)*
                _ => unreachable!("each type has an arm"),
            }
        };
    }
    arms!(0 1 2 3 4 5 6 7 8 9)
}

#[inline(always)]
fn compute(product: Product, operands: &[&[u32]], results: &mut [u32], factors: &mut [Unpacked; 2]) {
    let tiling = product.tiling;
    let (first, rest) = operands.split_at(product.factor_words(0));
    let (second, addends) = rest.split_at(product.factor_words(1));
    for (index, words) in [first, second].into_iter().enumerate() {
        unpack(product, product.elements[index], words, &mut factors[index]);
    }

    let size = usize::from(tiling.size);
    let lanes = usize::from(tiling.lanes);
    // Sums of products of bytes stay below 2²⁴, so binary32 holds them exactly.
    let is_integer = matches!(product.elements[0], Element::Byte { .. });
    for index in (0..tiling.results()).step_by(ROWS) {
        for lane in (0..lanes).step_by(COLUMNS) {
            // In every whole product, four neighbouring words hold neighbouring rows.
            let (_, row) = tiling.result_place(index, lane);
            let addends: [[u32; COLUMNS]; ROWS] =
                std::array::from_fn(|step| *addends[index + step][lane..].first_chunk().expect(IN_RANGE));
            let start =
                if is_integer { [[0.0; COLUMNS]; ROWS] } else { addends.map(|it| it.map(f32::from_bits)) };
            let sums = accumulate(
                start,
                &factors[0].0[row..],
                &factors[1].0[lane % size..],
                size,
                tiling.depth.into(),
            );
            for step in 0..ROWS {
                let words: &mut [u32; COLUMNS] =
                    results[(index + step) * lanes + lane..].first_chunk_mut().expect(IN_RANGE);
                for column in 0..COLUMNS {
                    let sum = sums[step][column];
                    words[column] = match is_integer {
                        true => addends[step][column].wrapping_add(whole_number(sum)),
                        false if sum.is_nan() => eval::NAN_32 as u32,
                        false => sum.to_bits(),
                    };
                }
            }
        }
    }
}

/// Unlike a cast, this becomes vector code. Adding the constant leaves a whole number in a double's low bits.
#[inline(always)]
fn whole_number(sum: f32) -> u32 {
    (f64::from(sum) + 1.5 * (1u64 << 52) as f64).to_bits() as u32
}

/// Each step along the depth lies `stride` numbers after the one before.
#[inline(always)]
fn accumulate(
    mut sums: [[f32; COLUMNS]; ROWS],
    rows: &[f32],
    columns: &[f32],
    stride: usize,
    depth: usize,
) -> [[f32; COLUMNS]; ROWS] {
    for step in 0..depth {
        let rows: &[f32; ROWS] = rows[step * stride..].first_chunk().expect(IN_RANGE);
        let columns: &[f32; COLUMNS] = columns[step * stride..].first_chunk().expect(IN_RANGE);
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                sums[row][column] = rows[row].mul_add(columns[column], sums[row][column]);
            }
        }
    }
    sums
}
