//! The vector functions against glibc's for `long double`, which has 11 more bits.

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::host::Jit;
use fortlift::{ElementType, Expression};

use crate::kernels::widths;
use crate::support::{GCC, Outcome, Suite, jit::library, seeds};

pub fn register(suite: &mut Suite) {
    let has_x87 = cfg!(target_arch = "x86_64");
    suite.add_if(has_x87, "it needs x87", module_path!(), "within_two_ulp", &[GCC], within_two_ulp);
}

const COUNT: usize = 60_000;

/// Gives the greatest error in units of the last place, and where that is.
const JUDGE: &str = r#"
#include <math.h>
#define ONE(name) static long double name##2(long double x, long double y) { return name(x); }
ONE(expl) ONE(logl) ONE(log10l) ONE(sinl) ONE(cosl) ONE(tanhl) ONE(erfl)
static long double (*all[])(long double, long double) = {expl2, logl2, log10l2, sinl2, cosl2, tanhl2, erfl2, powl, atan2l};
double worst(long which, long kind, long count, double *x, double *y, double *ours, long *place) {
    double most = 0;
    for (long i = 0; i < count; i++) {
        long double exact = all[which](x[i], y[i]);
        double nearest = kind == 4 ? (float)exact : (double)exact, error = 0;
        int exponent = fmax(exact == 0 ? -1e5 : logbl(exact), kind == 4 ? -126 : -1022);
        if (isfinite(nearest) && exact != 0) error = ldexpl(fabsl(ours[i] - exact), (kind == 4 ? 23 : 52) - exponent);
        else if (isnan(nearest) ? !isnan(ours[i]) : nearest != ours[i] || !signbit(nearest) != !signbit(ours[i])) error = 1e9;
        if (isnan(error)) error = 1e9;
        if (error > most) most = error, *place = i;
    }
    return most;
}
"#;

type Judge = unsafe extern "C" fn(
    usize,
    usize,
    usize,
    *const f64,
    *const f64,
    *const f64,
    &mut usize,
) -> f64;
type Function = (&'static str, fn(&Expression, &Expression) -> Expression);

const FUNCTIONS: [Function; 9] = [
    ("exp", |x, _| x.exp()),
    ("log", |x, _| x.log()),
    ("log10", |x, _| x.log10()),
    ("sin", |x, _| x.sin()),
    ("cos", |x, _| x.cos()),
    ("tanh", |x, _| x.tanh()),
    ("erf", |x, _| x.erf()),
    ("pow", |x, y| x.pow(y)),
    ("atan2", |x, y| x.atan2(y)),
];

/// Any bits at all, moderate numbers, and those at which each method is weakest.
fn operands(rng: &mut Rng, name: &str, kind: u8) -> [f64; 2] {
    let (reach, digits) = if kind == 4 { (104.0, 24) } else { (746.0, 53) };
    let any = |rng: &mut Rng| {
        if kind == 4 { f32::from_bits(rng.u32(..)).into() } else { f64::from_bits(rng.u64(..)) }
    };
    let signed = |rng: &mut Rng| 2.0 * rng.f64() - 1.0;
    let x = match (rng.u8(..8), name) {
        (0, _) => return [any(rng), any(rng)],
        (1, _) => 1.0 + signed(rng) * 0.5_f64.powi(rng.i32(0..digits)),
        (2, "sin" | "cos") => f64::from(rng.i32(..) >> rng.u8(3..31)) * std::f64::consts::FRAC_PI_2,
        (2, "pow") => rng.f64() * 0.02 + [0.7, 1.4][rng.usize(..2)],
        (2, _) => signed(rng) * reach,
        (3, _) => signed(rng) * 2_f64.powi(rng.i32(-30..30)),
        _ => signed(rng) * [1.5, 7.0][rng.usize(..2)],
    };
    let y = match (name, rng.u8(..4)) {
        ("pow", 0) => f64::from(rng.i8(..)),
        ("pow", _) => return [x.abs(), signed(rng) * reach / x.abs().ln()],
        _ => x * signed(rng) * 3.0,
    };
    [x, y]
}

fn within_two_ulp() -> Outcome {
    let library = library(GCC, "judge.c", JUDGE)?;
    // SAFETY: that is its type.
    let judge = unsafe {
        std::mem::transmute::<*const u8, Judge>(library.symbol("worst").ok_or("no judge")?)
    };
    let (mut faults, no_fma) = (Vec::new(), [("has_fma", "false")]);
    for (ty, (which, (name, function))) in [ElementType::REAL4, ElementType::REAL8]
        .into_iter()
        .flat_map(|ty| FUNCTIONS.into_iter().enumerate().map(move |it| (ty, it)))
    {
        let rounded = |it: f64| if ty.kind() == 4 { (it as f32).into() } else { it };
        let pairs = seeds(0..1)?.flat_map(|seed| {
            let mut rng = Rng::with_seed(seed);
            (0..COUNT)
                .map(move |_| operands(&mut rng, name, ty.kind()).map(rounded))
                .map(|[x, y]| (x, y))
        });
        let ((x, y), mut first): ((Vec<f64>, Vec<f64>), _) = (pairs.collect(), None);
        for (bits, flags) in
            widths().into_iter().map(|bits| (bits, &[][..])).chain([(128, &no_fma[..])])
        {
            let mut jit = Jit::with_flags(flags)?.configure(|codegen| {
                codegen.with_vector_bits(bits).with_fused_multiply_add(bits == 256)
            });
            let id =
                jit.define("apply", &Prototype::new(vec![CType::Pointer; 3]), |f, given| {
                    let mut array = |place: usize| {
                        f.embox(given[place].scalar()?, ElementType::REAL8, [x.len() as i64])
                    };
                    let (result, [x, y]) = (
                        array(0)?,
                        [array(1)?, array(2)?].map(|it| Expression::from(&it).convert(ty)),
                    );
                    f.assign_elements(&result, &function(&x, &y)).map(|()| None)
                })?;
            let (mut ours, mut place) = (vec![0.0; x.len()], 0);
            // SAFETY: all three have that length.
            let error = unsafe {
                jit.function::<fn(*mut f64, *const f64, *const f64)>(id)?.call(
                    ours.as_mut_ptr(),
                    x.as_ptr(),
                    y.as_ptr(),
                );
                judge(
                    which,
                    ty.kind().into(),
                    x.len(),
                    x.as_ptr(),
                    y.as_ptr(),
                    ours.as_ptr(),
                    &mut place,
                )
            };
            let line = format!(
                "{name} of {ty}, {flags:?}: {error:.2} ULP at {:e}, {:e}: {:e}",
                x[place], y[place], ours[place]
            );
            if bits == widths()[0] || !flags.is_empty() {
                println!("{line}");
            }
            let bits_of =
                Vec::from_iter(ours.iter().map(|it| if it.is_nan() { 1 } else { it.to_bits() }));
            let is_alike =
                !flags.is_empty() || *first.get_or_insert_with(|| bits_of.clone()) == bits_of;
            faults.extend(
                (error > 2.0 || !is_alike)
                    .then(|| format!("{line}; {bits} bits, alike: {is_alike}")),
            );
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}
