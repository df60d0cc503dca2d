//! One machine function for each pure primitive, made by applying [`eval`] to an array of lanes.

use softgpu_ir::{Binary, Compare, Convert, Unary, Width, eval};

use crate::host::Vectors;

/// A step covers this many lanes, so a wave of 64 takes two.
pub const CHUNK: usize = 32;

/// Byte offsets in the frame.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    pub to: u32,
    pub from: [u32; 3],
}

/// The operands must be slots of the frame, of the sizes that the function expects.
pub type Handler = unsafe fn(*mut u8, &Operands);

trait Word: Copy {
    const WIDTH: Width;
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! word {
    ($($word:ty = $width:ident),*) => {$(
        impl Word for $word {
            const WIDTH: Width = Width::$width;
            #[inline(always)]
            fn of(bits: u64) -> Self {
                bits as Self
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self.into()
            }
        }
    )*};
}
word!(u32 = B32, u64 = B64);

struct Slots<'a>(*mut u8, &'a Operands);

impl Slots<'_> {
    #[inline(always)]
    fn get<T: Copy>(&self, operand: usize) -> T {
        // SAFETY: a `Slots` is made only from a handler's arguments, and any bits are a valid integer.
        unsafe { self.0.add(self.1.from[operand] as usize).cast::<T>().read() }
    }

    #[inline(always)]
    fn set<T>(&self, result: T) {
        // SAFETY: as in `get`.
        unsafe { self.0.add(self.1.to as usize).cast::<T>().write(result) }
    }

    /// Operands that the operation lacks repeat the first.
    #[inline(always)]
    fn map<In: Word, Out: Word, const N: usize>(&self, lane: impl Fn(u64, u64, u64) -> u64) {
        let a: [In; N] = self.get(0);
        let b: [In; N] = self.get(1);
        let c: [In; N] = self.get(2);
        let mut result = [Out::of(0); N];
        for index in 0..N {
            result[index] = Out::of(lane(a[index].bits(), b[index].bits(), c[index].bits()));
        }
        self.set(result);
    }

    /// A uniform `Bool` has all 64 bits alike, so it also serves as a mask.
    #[inline(always)]
    fn test<In: Word, const N: usize>(&self, lane: impl Fn(u64, u64) -> bool) {
        let a: [In; N] = self.get(0);
        let b: [In; N] = self.get(1);
        let mut mask = 0u32;
        for index in 0..N {
            mask |= u32::from(lane(a[index].bits(), b[index].bits())) << index;
        }
        if N == 1 { self.set(u64::from(mask).wrapping_neg()) } else { self.set(mask) }
    }
}

trait Step {
    fn run<const N: usize>(slots: Slots);
}

unsafe fn portable<S: Step, const N: usize>(frame: *mut u8, operands: &Operands) {
    S::run::<N>(Slots(frame, operands));
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
unsafe fn avx2<S: Step>(frame: *mut u8, operands: &Operands) {
    S::run::<CHUNK>(Slots(frame, operands));
}

#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
unsafe fn avx512<S: Step>(frame: *mut u8, operands: &Operands) {
    S::run::<CHUNK>(Slots(frame, operands));
}

/// Whether a step computes a uniform value or a chunk of lanes.
#[derive(Clone, Copy)]
pub enum Form {
    Uniform,
    Lanes(Vectors),
}

impl Form {
    fn handler<S: Step>(self) -> Handler {
        match self {
            Self::Uniform => portable::<S, 1>,
            Self::Lanes(Vectors::Sse2) => portable::<S, CHUNK>,
            Self::Lanes(Vectors::Avx2) => avx2::<S>,
            Self::Lanes(Vectors::Avx512) => avx512::<S>,
        }
    }
}

/// The handler for a body in which `N` is the number of lanes and, given a width, `W` is its integer.
macro_rules! step {
    ($form:expr, |$slots:ident| $body:expr) => {{
        struct This;
        impl Step for This {
            #[inline(always)]
            fn run<const N: usize>($slots: Slots) {
                $body
            }
        }
        $form.handler::<This>()
    }};
    ($form:expr, $width:expr, |$slots:ident| $body:expr) => {
        if $width == Width::B32 {
            type W = u32;
            step!($form, |$slots| $body)
        } else {
            type W = u64;
            step!($form, |$slots| $body)
        }
    };
}

/// Expands `$body` once for each variant, with that variant as the constant `OP`.
macro_rules! each {
    ($op:ident: $kind:ident [$($variant:ident)*] => $body:expr) => {
        match $op {
            $($kind::$variant => {
                const OP: $kind = $kind::$variant;
                $body
            })*
        }
    };
}

pub fn unary(form: Form, op: Unary, width: Width) -> Handler {
    each!(op: Unary [Not CountOnes LeadingZeros TrailingZeros ReverseBits FNeg FAbs FSqrt FFloor FCeil FTrunc FRoundEven]
        => step!(form, width, |slots| slots.map::<W, W, N>(#[inline(always)] |a, _, _| eval::unary(OP, W::WIDTH, a))))
}

pub fn binary(form: Form, op: Binary, width: Width) -> Handler {
    each!(op: Binary [Add Sub Mul And Or Xor Shl LShr AShr UMin UMax SMin SMax FAdd FSub FMul FDiv FMin FMax]
        => step!(form, width, |slots| slots.map::<W, W, N>(#[inline(always)] |a, b, _| eval::binary(OP, W::WIDTH, a, b))))
}

pub fn compare(form: Form, op: Compare, width: Width) -> Handler {
    each!(op: Compare [Eq Ne ULt ULe SLt SLe FEq FNe FLt FLe FUnordered]
        => step!(form, width, |slots| slots.test::<W, N>(#[inline(always)] |a, b| eval::compare(OP, W::WIDTH, a, b))))
}

pub fn convert(form: Form, op: Convert) -> Handler {
    each!(op: Convert [
        ZeroExtend SignExtend Low High F16ToF32 F32ToF16 F32ToF64 F64ToF32 I32ToF32 U32ToF32 I32ToF64 U32ToF64
        F32ToI32 F32ToU32 F64ToI32 F64ToU32
    ] => step!(form, |slots| match OP.widths() {
        (Width::B32, Width::B32) => slots.map::<u32, u32, N>(#[inline(always)] |a, _, _| eval::convert(OP, a)),
        (Width::B32, _) => slots.map::<u32, u64, N>(#[inline(always)] |a, _, _| eval::convert(OP, a)),
        _ => slots.map::<u64, u32, N>(#[inline(always)] |a, _, _| eval::convert(OP, a)),
    }))
}

pub fn fma(form: Form, width: Width) -> Handler {
    step!(form, width, |slots| slots.map::<W, W, N>(
        #[inline(always)]
        |a, b, c| eval::fma(W::WIDTH, a, b, c)
    ))
}

pub fn pack(form: Form) -> Handler {
    step!(form, |slots| slots.map::<u32, u64, N>(|low, high, _| low | high << 32))
}

pub fn select(form: Form, width: Width) -> Handler {
    if width == Width::Bool {
        return step!(Form::Uniform, |slots| slots.map::<u64, u64, N>(|mask, a, b| mask & a | !mask & b));
    }
    step!(form, width, |slots| {
        let mask: u32 = slots.get(0);
        let a: [W; N] = slots.get(1);
        let mut b: [W; N] = slots.get(2);
        for index in 0..N {
            let chosen = if mask & 1 << index != 0 { W::MAX } else { 0 };
            b[index] = a[index] & chosen | b[index] & !chosen;
        }
        slots.set(b);
    })
}

pub fn copy(form: Form, width: Width) -> Handler {
    step!(form, width, |slots| slots.set(slots.get::<[W; N]>(0)))
}

pub fn splat(form: Form, width: Width) -> Handler {
    step!(form, width, |slots| slots.set([slots.get::<W>(0); N]))
}

/// The first operand is a whole wave of lanes, whose mask has the given width.
pub fn shuffle(form: Form, mask_width: Width) -> Handler {
    step!(form, mask_width, |slots| {
        let source: [u32; W::BITS as usize] = slots.get(0);
        let mut lanes: [u32; N] = slots.get(1);
        for lane in &mut lanes {
            *lane = source[(*lane % W::BITS) as usize];
        }
        slots.set(lanes);
    })
}
