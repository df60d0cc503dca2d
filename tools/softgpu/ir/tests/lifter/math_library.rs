//! ROCm's device library stays within OpenCL's error bounds, which it can only if the approximate
//! instructions and the exponent helpers are right.

use softgpu_cpu::standalone::Launch;

use crate::toolchain::{code_object, interesting_word, processors, run};

/// An expression in `x` and `y`, its value, and the error allowed in units in the last place.
type Case = (&'static str, fn(f64, f64) -> f64, f64);

const LIBRARY: [Case; 21] = [
    ("sin(x)", |x, _| x.sin(), 4.0),
    ("cos(x)", |x, _| x.cos(), 4.0),
    ("tan(x)", |x, _| x.tan(), 5.0),
    ("asin(x)", |x, _| x.asin(), 4.0),
    ("acos(x)", |x, _| x.acos(), 4.0),
    ("atan2(x, y)", f64::atan2, 6.0),
    ("sinh(x)", |x, _| x.sinh(), 4.0),
    ("tanh(x)", |x, _| x.tanh(), 5.0),
    ("exp(x)", |x, _| x.exp(), 3.0),
    ("exp2(x)", |x, _| x.exp2(), 1.0),
    ("expm1(x)", |x, _| x.exp_m1(), 3.0),
    ("log(x)", |x, _| x.ln(), 3.0),
    ("log2(x)", |x, _| x.log2(), 1.0),
    ("log1p(x)", |x, _| x.ln_1p(), 2.0),
    ("pow(x, y)", f64::powf, 16.0),
    ("cbrt(x)", |x, _| x.cbrt(), 2.0),
    ("hypot(x, y)", f64::hypot, 4.0),
    ("sqrt(x)", |x, _| x.sqrt(), 3.0),
    ("rsqrt(x)", |x, _| x.sqrt().recip(), 2.0),
    ("fmod(x, y)", |x, y| x % y, 0.0),
    ("x / y", |x, y| x / y, 2.5),
];

fn flushed(x: f64) -> f64 {
    if x.abs() < f32::MIN_POSITIVE.into() { x * 0.0 } else { x }
}

fn sine_of_turns(turns: f64) -> f64 {
    let nearest_half = (2.0 * turns).round() / 2.0;
    ((turns - nearest_half) * std::f64::consts::TAU).sin()
        * if nearest_half.fract() == 0.0 { 1.0 } else { -1.0 }
}

/// The bounds that the ISA manual gives for the instructions themselves.
const INSTRUCTIONS: [Case; 6] = [
    ("__builtin_amdgcn_rcpf(x)", |x, _| flushed(flushed(x).recip()), 1.0),
    ("__builtin_amdgcn_rsqf(x)", |x, _| flushed(x).sqrt().recip(), 1.0),
    ("__builtin_amdgcn_sqrtf(x)", |x, _| flushed(x).sqrt(), 1.0),
    ("__builtin_amdgcn_exp2f(x)", |x, _| flushed(x.exp2()), 1.0),
    ("__builtin_amdgcn_logf(x)", |x, _| flushed(x).log2(), 1.0),
    ("__builtin_amdgcn_sinf(x)", |x, _| sine_of_turns(x), 1.0),
];

const POINTS: u32 = 1 << 15;

fn error_in_units(got: f64, exact: f64, single: bool) -> f64 {
    let (digits, least) = if single { (23, -126) } else { (52, -1022) };
    let rounded = if single { (exact as f32).into() } else { exact };
    if got == rounded || (got.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let power = ((exact.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(least);
    let error = (got - exact).abs() / 2f64.powi(power) * 2f64.powi(digits);
    if error.is_nan() { f64::INFINITY } else { error }
}

fn check(processor: &str, ty: &str, cases: &[Case]) {
    let single = ty == "float";
    let kernel = |(index, (expression, ..)): (usize, &Case)| {
        format!(
            "kernel void f{index}(global double2 *in, global double *out) {{ size_t i = get_global_id(0); {ty} x = in[i].x, y = in[i].y; out[i] = {expression}; }}\n"
        )
    };
    let elf =
        code_object(processor, "math.cl", &cases.iter().enumerate().map(kernel).collect::<String>(), "-O2");
    let mut random = fastrand::Rng::with_seed(3);
    let mut number = || {
        let x = match random.u8(..4) {
            0 => random.f64() * 4.0 - 2.0,
            1 => random.f64() * 200.0 - 100.0,
            _ if single => f32::from_bits(interesting_word(&mut random)).into(),
            _ => f64::from_bits(u64::from(interesting_word(&mut random)) << 32),
        };
        // The library does not promise what signalling NaNs do.
        if x.is_nan() {
            f64::NAN
        } else if single {
            (x as f32).into()
        } else {
            x
        }
    };
    let input: Vec<[f64; 2]> = (0..POINTS).map(|_| [number(), number()]).collect();

    let mut failures = Vec::new();
    for (index, &(expression, exact, bound)) in cases.iter().enumerate() {
        let mut output = vec![0f64; input.len()];
        run(&elf, &format!("f{index}"), Launch::new(POINTS / 256, 256), &input, &mut output);
        let errors = input
            .iter()
            .zip(output)
            .map(|(&[x, y], got)| (error_in_units(got, exact(x, y), single), x, y, got));
        let (error, x, y, got) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        // The host's own doubles may be a unit off.
        if error > bound + if single || bound == 0.0 { 0.0 } else { 1.0 } {
            failures.push(format!("{expression} at ({x:e}, {y:e}) is {got:e}, off by {error:.2}"));
        }
    }
    assert!(failures.is_empty(), "on {processor}: {}", failures.join("\n"));
}

#[test]
fn float_functions_meet_their_bounds() {
    processors().for_each(|processor| check(processor, "float", &[&LIBRARY[..], &INSTRUCTIONS].concat()));
}

#[test]
fn double_functions_meet_their_bounds() {
    processors().for_each(|processor| check(processor, "double", &LIBRARY));
}
