//! What the docs promise of floating results, where the runtime is no guide.

use fastrand::Rng;
use fortlift::host::Jit;
use fortlift::{ElementType, Route};

use super::case::{Case, Number};
use super::memory::{Function, Place, Stage, compile};
use super::spec::{Given, Name, Spec};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: alignment_changes_no_bit, sums_keep_the_error_bound, infinities_follow_ieee,
        norm2_has_the_whole_range, products_do_not_overflow_by_reordering);
}

const REALS: [ElementType; 2] = [ElementType::REAL4, ElementType::REAL8];
/// For the loop at the call site, for the kernel's, and for the leaf's.
const LENGTHS: [usize; 3] = [6, 22, 302];

struct Kernel {
    spec: Spec,
    function: Function,
    stage: Stage,
}

impl Kernel {
    /// With and without wide vectors, for each real kind.
    fn each(name: Name) -> Outcome<Vec<Self>> {
        let both = REALS.into_iter().flat_map(|ty| [false, true].map(|wide| (ty, wide)));
        both.map(|(ty, wide)| Self::new(Spec::plain(name, ty), wide)).collect()
    }

    fn new(spec: Spec, wide: bool) -> Outcome<Self> {
        let mut jit = Jit::new()?.configure(|codegen| codegen.with_wide_vectors(wide));
        Ok(Self { function: compile(&mut jit, &spec, Route::Kernel)?, spec, stage: Stage::new() })
    }

    /// Both operands of a dot product are `values`. A matrix has two equal rows.
    fn run(&mut self, values: &[f64], place: Place) -> f64 {
        let rows = self.spec.rank;
        let mut case =
            Case::new(&self.spec, &[rows, values.len()][2 - rows..], &mut Rng::with_seed(0));
        for operand in case.operands.iter_mut().filter(|operand| !operand.shape.is_empty()) {
            operand.elements = values.iter().flat_map(|x| vec![Number::real(*x); rows]).collect();
        }
        self.stage.set(&case);
        Number::read(self.spec.ty, false, self.stage.run(&self.function, &case, place)).1
    }

    fn of(&mut self, values: &[f64]) -> f64 {
        self.run(values, Place::AtEnd)
    }

    fn is_single(&self) -> bool {
        self.spec.ty.kind() == 4
    }

    fn epsilon(&self) -> f64 {
        if self.is_single() { f32::EPSILON.into() } else { f64::EPSILON }
    }
}

fn alignment_changes_no_bit() -> Outcome {
    let rng = &mut Rng::with_seed(30);
    for name in [Name::Sum, Name::Product, Name::DotProduct, Name::Norm2] {
        for mut kernel in Kernel::each(name)? {
            for length in [13, 31, 77, 200] {
                let values: Vec<_> = (0..length).map(|_| 0.7 + 0.6 * rng.f64()).collect();
                let aligned = kernel.run(&values, Place::After(0));
                for bytes in 1..64 {
                    assert_eq!(
                        kernel.run(&values, Place::After(bytes)),
                        aligned,
                        "{:?}",
                        kernel.spec
                    );
                }
            }
        }
    }
    Ok(())
}

/// The terms are whole numbers, so that `i128` has the exact sum.
fn sums_keep_the_error_bound() -> Outcome {
    let rng = &mut Rng::with_seed(31);
    for (name, power) in [(Name::Sum, 1), (Name::DotProduct, 2)] {
        for mut kernel in Kernel::each(name)? {
            for length in [3, 20, 200, 5000] {
                let whole: Vec<_> =
                    (0..length).map(|_| rng.i128(-1 << 23..1 << 23) << rng.u8(..32)).collect();
                let terms = || whole.iter().map(|x| x.pow(power));
                let (exact, magnitude) =
                    (terms().sum::<i128>(), terms().map(i128::abs).sum::<i128>());
                let actual = kernel.of(&whole.iter().map(|x| *x as f64).collect::<Vec<_>>());
                let bound = f64::from(length) * kernel.epsilon() / 2.0 * magnitude as f64;
                assert!(
                    (actual as i128 - exact).abs() as f64 <= bound,
                    "{:?}: {actual}",
                    kernel.spec
                );
            }
        }
    }
    Ok(())
}

fn infinities_follow_ieee() -> Outcome {
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    for (name, ends, expected) in [
        (Name::Sum, [infinity, 1.0], infinity),
        (Name::Sum, [infinity, -infinity], nan),
        (Name::Product, [0.0, nan], nan),
        (Name::Product, [0.0, infinity], nan),
        (Name::Product, [0.0, -2.0], -0.0),
        (Name::Product, [-infinity, 2.0], -infinity),
        (Name::Norm2, [infinity, -infinity], infinity),
        (Name::Norm2, [infinity, nan], nan),
    ] {
        for mut kernel in Kernel::each(name)? {
            for length in LENGTHS {
                let actual = kernel.of(&[&ends[..1], &vec![1.0; length], &ends[1..]].concat());
                let same =
                    actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan();
                assert!(same, "{:?} of {ends:?} is {actual}", kernel.spec);
            }
        }
    }
    Ok(())
}

fn norm2_has_the_whole_range() -> Outcome {
    let mut kernels = Kernel::each(Name::Norm2)?;
    for ty in REALS {
        kernels.push(Kernel::new(
            Spec { rank: 2, dim: Given::Constant(2), ..Spec::plain(Name::Norm2, ty) },
            true,
        )?);
    }
    for mut kernel in kernels {
        let exponents =
            if kernel.is_single() { (-149..=124).step_by(3) } else { (-1074..=1020).step_by(6) };
        for (exponent, length) in exponents.zip(LENGTHS.into_iter().cycle()) {
            let scale = 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2);
            let values = [&[5.0 * scale], &vec![0.0; length][..], &[-12.0 * scale]].concat();
            assert_eq!(kernel.of(&values), 13.0 * scale, "{:?} at 2^{exponent}", kernel.spec);
        }
        assert_eq!(kernel.of(&[0.0; 40]), 0.0);
    }
    Ok(())
}

fn products_do_not_overflow_by_reordering() -> Outcome {
    for mut kernel in Kernel::each(Name::Product)? {
        let large = 2_f64.powi(if kernel.is_single() { 100 } else { 700 });
        for length in LENGTHS {
            assert_eq!(kernel.of(&[large, 1.0 / large].repeat(length)), 1.0);
        }
    }
    Ok(())
}
