//! Every kernel against Flang's runtime and the scalar reference, between guard pages.

use fastrand::Rng;
use fortlift::host::Jit;
use fortlift::{Category, ElementType, Route};

use super::case::{Case, Number};
use super::memory::{Function, Place, Stage, compile};
use super::reference::{check, expected};
use super::spec::{Given, Name, Spec, logicals};
use crate::support::{Outcome, RUNTIME, Suite, jit::runtime};

pub fn register(suite: &mut Suite) {
    tests!(suite, [RUNTIME]: every_length_to_300, every_kind_of_mask, any_rank_layout_and_argument,
        nan_and_ties_in_each_position, rank_fifteen, many_lines);
}

/// The runtime, and kernels at each width.
struct Contenders {
    runtime: Jit,
    kernels: Vec<(u32, Jit)>,
    stage: Stage,
}

struct Compiled {
    spec: Spec,
    runtime: Function,
    kernels: Vec<(u32, Function)>,
}

impl Contenders {
    fn new() -> Outcome<Self> {
        let kernels = super::widths().into_iter().filter(|bits| *bits > 0).map(|bits| {
            let jit =
                Jit::with_flags(&[("opt_level", if bits == 128 { "none" } else { "speed" })])?;
            Ok((bits, jit.configure(|codegen| codegen.with_vector_bits(bits))))
        });
        let kernels = kernels.collect::<Outcome<_>>()?;
        let runtime = Jit::with_flags(&[("enable_verifier", "false")])?.with_runtime(&runtime(22)?);
        Ok(Self { runtime, kernels, stage: Stage::new() })
    }

    fn compile(&mut self, spec: Spec) -> Outcome<Compiled> {
        let kernels = (self.kernels.iter_mut())
            .map(|(name, jit)| Ok((*name, compile(jit, &spec, Route::Kernel)?)))
            .collect::<Outcome<_>>()?;
        Ok(Compiled { runtime: compile(&mut self.runtime, &spec, Route::Runtime)?, kernels, spec })
    }

    /// A new vector of each length, at a misalignment that follows it.
    fn compare_lengths(
        &mut self,
        compiled: &Compiled,
        mut lengths: impl Iterator<Item = usize>,
        rng: &mut Rng,
    ) -> Outcome {
        lengths.try_for_each(|length| {
            self.compare(compiled, &Case::new(&compiled.spec, &[length], rng), length % 64)
        })
    }

    fn compare(&mut self, compiled: &Compiled, case: &Case, misalignment: usize) -> Outcome {
        let (spec, expected) = (&compiled.spec, expected(&compiled.spec, case));
        self.stage.set(case);
        let mut run = |name: &dyn std::fmt::Display, function, place| {
            let result = self.stage.run(function, case, place);
            check(spec, &expected, result, cfg!(target_endian = "big"))
                .map_err(|fault| format!("{name}, {place:?}: {fault}\n{spec:?}\n{case:?}"))
        };
        run(&"the runtime", &compiled.runtime, Place::After(0))?;
        for (name, function) in &compiled.kernels {
            for place in [Place::After(0), Place::AtEnd, Place::After(misalignment)] {
                run(name, function, place)?;
            }
        }
        Ok(())
    }
}

fn every_length_to_300() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(1));
    for mut spec in Spec::all() {
        spec.back = if spec.name.is_location() { Given::AtRunTime } else { Given::No };
        let compiled = contenders.compile(spec)?;
        contenders.compare_lengths(&compiled, (0..=300).chain([1031]), rng)?;
    }
    Ok(())
}

fn every_kind_of_mask() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(2));
    for spec in Spec::all().filter(|spec| spec.name.takes_mask()) {
        // Each pair of widths for one intrinsic, and for the rest the default kind and one other.
        let other = logicals()[[0, 1, 3][rng.usize(..3)]];
        let masks =
            if spec.name == Name::Sum { logicals() } else { vec![ElementType::LOGICAL4, other] };
        for mask in masks {
            let compiled = contenders.compile(Spec { mask: Some((mask, 1)), ..spec.clone() })?;
            contenders.compare_lengths(
                &compiled,
                (0..=200).skip(rng.usize(..7)).step_by(7),
                rng,
            )?;
        }
    }
    Ok(())
}

fn any_rank_layout_and_argument() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(3));
    for spec in Spec::all().chain(Spec::all()).chain(Spec::all()) {
        let compiled = contenders.compile(spec.varied(rng))?;
        for _ in 0..16 {
            contenders.compare(&compiled, &Case::varied(&compiled.spec, rng), rng.usize(..64))?;
        }
    }
    Ok(())
}

fn nan_and_ties_in_each_position() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(4));
    for mut spec in Spec::all().filter(|spec| spec.ty.category() == Category::Real) {
        spec.back = if spec.name.is_location() { Given::AtRunTime } else { Given::No };
        let orders = matches!(spec.name, Name::Maxval | Name::Minval) || spec.name.is_location();
        let compiled = contenders.compile(spec)?;
        // 95 takes every loop of the kernel.
        for (length, position) in [7, 95].into_iter().flat_map(|n| (0..n).map(move |at| (n, at))) {
            let mut case = Case::new(&compiled.spec, &[length], rng);
            case.operands[0].elements[position] = Number::real(f64::NAN);
            contenders.compare(&compiled, &case, position % 64)?;
            let pairs = [(f64::NAN, 1.0), (f64::NAN, f64::NEG_INFINITY), (-1.0, -0.0), (1.0, 0.0)];
            for (rest, tie) in pairs.into_iter().filter(|_| orders) {
                let elements = &mut case.operands[0].elements;
                elements.fill(Number::real(rest));
                elements[rng.usize(..length)] = Number::real(if tie == 0.0 { -tie } else { tie });
                elements[position] = Number::real(tie);
                case.operands[1].elements[0] = Number::real(tie);
                contenders.compare(&compiled, &case, position % 64)?;
            }
        }
    }
    Ok(())
}

fn rank_fifteen() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(5));
    let shape = [3, 1, 2, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 1, 3];
    for (name, dim) in [(Name::Sum, Given::AtRunTime), (Name::Minloc, Given::No)] {
        let mask = Some((ElementType::LOGICAL1, 15));
        let compiled = contenders.compile(Spec {
            rank: 15,
            dim,
            mask,
            ..Spec::plain(name, ElementType::REAL8)
        })?;
        for _ in 0..30 {
            let mut case = Case::new(&compiled.spec, &shape, rng);
            case.operands = case.operands.map(|array| array.scattered(rng));
            contenders.compare(&compiled, &case, 1)?;
        }
    }
    Ok(())
}

fn many_lines() -> Outcome {
    let (mut contenders, rng) = (Contenders::new()?, &mut Rng::with_seed(6));
    let names = [Name::Sum, Name::Maxval, Name::Minloc, Name::Norm2, Name::Count];
    for spec in
        Spec::all().filter(|spec| names.contains(&spec.name) && matches!(spec.ty.kind(), 4 | 8))
    {
        let masks = [None, Some((ElementType::LOGICAL4, 2))];
        for mask in masks.into_iter().take(1 + usize::from(spec.name.takes_mask())) {
            let (dim, kind) = (Given::Constant(1), if rng.bool() { 4 } else { 8 });
            let compiled = contenders.compile(Spec { rank: 2, dim, mask, kind, ..spec.clone() })?;
            for length in [32, 64, 127, 200] {
                let case = Case::new(&compiled.spec, &[length, length % 5], rng);
                contenders.compare(&compiled, &case, rng.usize(..64))?;
            }
        }
    }
    Ok(())
}
