//! Chains of reboxes, inquiries and copies, against the naive list of element addresses.

use fastrand::Rng;
use fortlift::abi::{CType::Pointer, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::host::Jit;
use fortlift::{Attribute, Descriptor, Emitter, Index, Intent, Result, View};

use super::chain::{Chain, chains};
use super::emit::{Numbers, Walk};
use super::model::{self, Case};
use super::{DATA, scalars};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: chains_reach_the_naive_addresses, copies_move_the_naive_elements);
}

/// `(base, numbers, input, output)`.
type Function = fn(*mut u8, *const i64, *const i64, *mut i64);

fn prototype() -> Prototype {
    Prototype::new([Pointer, Pointer, Pointer, Pointer])
}

/// Runs `test` with a maker of the chain's view. Half the chains get run-time numbers and many
/// cases; the others get one case, with some or all of its numbers as constants. Checks are on for
/// half of each, and must stay silent.
fn each_chain(
    seed: u64,
    count: usize,
    mut test: impl FnMut(
        &mut Jit,
        &dyn Fn(&mut Emitter, Value, Value) -> Result<View>,
        &Chain,
        &[Case],
    ) -> Outcome,
) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    for chain in chains(seed, count, |_| true) {
        let (mixed, checks) = (rng.bool(), rng.bool());
        let bits = [0, rng.u64(..), rng.u64(..) & rng.u64(..)][rng.usize(..3)];
        let cases: Vec<_> =
            (0..if mixed { 1 } else { 20 }).map(|_| model::case(&chain, &mut rng)).collect();
        let view = |f: &mut Emitter, base, memory| {
            let some = Numbers::Mixed(&cases[0].numbers, memory, bits);
            Walk::new(f, if mixed { some } else { Numbers::Memory(memory) }).chain(&chain, base)
        };
        let level = if rng.u8(..4) == 0 { "speed" } else { "none" };
        let mut jit =
            Jit::with_flags(&[("opt_level", level)])?.configure(|it| it.with_checks(checks));
        test(&mut jit, &view, &chain, &cases).map_err(|error| format!("{chain:?}: {error}"))?;
    }
    Ok(())
}

fn write(f: &mut Emitter, out: Value, numbers: &[Index]) -> Result<()> {
    (0..).zip(numbers).try_for_each(|(at, number)| {
        let value = f.value(*number)?;
        f.ins().store(DATA, value, out, 8 * at);
        Ok(())
    })
}

fn assumed_rank(f: &mut Emitter, view: &View) -> Result<Descriptor> {
    let stored = f.store(view, Attribute::Other)?;
    Ok(Descriptor::assumed_rank(stored.address(), stored.element()))
}

fn chains_reach_the_naive_addresses() -> Outcome {
    each_chain(1, 400, |jit, view, chain, cases| {
        let inquire = jit.define("inquire", &prototype(), |f, arguments| {
            let [base, numbers, _, out] = scalars(arguments);
            let view = view(f, base, numbers)?;
            let any = assumed_rank(f, &view)?;
            let header = f.header_of(&any)?;
            let loaded = f.load(&any.with_rank(view.rank()))?;
            let mut answers = vec![header.rank, header.element_size, f.element_count_of(&any)?];
            answers.extend([f.contiguity_of(&any)?.into(), Index::from(f.is_assumed_size(&any)?)]);
            for view in [&view, &loaded] {
                answers.extend([view.element_size(), f.size(view)?, f.is_contiguous(view)?.into()]);
                for dim in 1..=view.rank() {
                    answers.extend([f.lower_bound(view, dim)?, f.upper_bound(view, dim)?]);
                }
            }
            write(f, out, &answers).map(|()| None)
        })?;
        let inquire = jit.function::<Function>(inquire)?;
        // Any subscript of an array that is known to be empty is an error.
        let populated = cases.iter().any(|case| !case.last.offsets.is_empty());
        let locate = jit.define("locate", &prototype(), |f, arguments| {
            let [base, numbers, input, out] = scalars(arguments);
            let view = view(f, base, numbers)?;
            let subscripts: Vec<_> = (0..view.rank() as i32)
                .map(|at| f.ins().load(types::I64, DATA, input, 8 * at))
                .collect();
            let address = if populated { f.element_address(&view, subscripts)? } else { base };
            write(f, out, &[address.into()]).map(|()| None)
        })?;
        let locate = jit.function::<Function>(locate)?;

        let base = std::ptr::without_provenance_mut(1 << 44);
        for Case { numbers, last, .. } in cases {
            let (size, contiguous) = (last.offsets.len() as i64, last.is_contiguous().into());
            let bounds =
                last.bounds.iter().flat_map(|&(lower, extent)| [lower, lower + extent - 1]);
            let of_view = [last.element_size, size, contiguous].into_iter().chain(bounds);
            let mut expected =
                vec![last.bounds.len() as i64, last.element_size, size, contiguous, 0];
            expected.extend(of_view.clone().chain(of_view));
            let mut out = vec![0; expected.len()];
            // SAFETY: it writes those answers, and touches no element.
            unsafe { inquire.try_call(base, numbers.as_ptr(), [].as_ptr(), out.as_mut_ptr()) }?;
            assert_eq!(out, expected, "{chain:?} with {numbers:?}");
            for (position, offset) in last.offsets.iter().enumerate() {
                let at = last.subscripts(position);
                // SAFETY: it reads one subscript for each dimension, and writes one word.
                unsafe { locate.try_call(base, numbers.as_ptr(), at.as_ptr(), out.as_mut_ptr()) }?;
                assert_eq!(out[0] - base as i64, *offset, "{at:?} of {chain:?} with {numbers:?}");
            }
        }
        Ok(())
    })
}

/// The "callee" saves the data that it gets, then overwrites all of it with the input.
fn copies_move_the_naive_elements() -> Outcome {
    let (mut rng, mut copies) = (Rng::with_seed(3), 0);
    each_chain(2, 300, |jit, view, chain, cases| {
        let intent = [Intent::In, Intent::Out, Intent::InOut, Intent::InOut][rng.usize(..4)];
        let any_rank = rng.bool();
        let callee =
            |f: &mut Emitter, packed: Descriptor, data: Value, [input, out]: [Value; 2]| {
                let (header, size) = (f.header_of(&packed)?, f.element_count_of(&packed)?);
                let contiguous = f.contiguity_of(&packed)?;
                write(f, out, &[data.into(), header.base.into(), contiguous.into()])?;
                let (size, each) = (f.value(size)?, f.value(header.element_size)?);
                let (bytes, saved) = (f.ins().imul(size, each), f.ins().iadd_imm_u(out, 24));
                let memcpy = f.codegen().plan(&Prototype::new([Pointer, Pointer, Pointer]))?;
                f.call("memcpy", &memcpy, &[saved, data, bytes].map(Into::into))?;
                f.call("memcpy", &memcpy, &[data, input, bytes].map(Into::into))
            };
        let id = jit.define("pass", &prototype(), |f, arguments| {
            let [base, numbers, input, out] = scalars(arguments);
            let view = view(f, base, numbers)?;
            if any_rank {
                let source = assumed_rank(f, &view)?;
                let packed = f.copy_in_descriptor(&source, intent)?;
                callee(f, *packed, packed.data(), [input, out])?;
                return f.copy_out(packed).map(|()| None);
            }
            let packed = f.copy_in(&view, intent)?;
            let stored = f.store(&packed, Attribute::Other)?;
            callee(f, stored, packed.data(), [input, out])?;
            f.copy_out(packed).map(|()| None)
        })?;
        let pass = jit.function::<Function>(id)?;
        for Case { numbers, bytes, last } in cases {
            let places = last.offsets.iter().flat_map(|at| *at..at + last.element_size);
            let places: Vec<_> = places.map(|at| at as usize).collect();
            let [mut memory, input] = [*bytes + 1, places.len()].map(|length| {
                let mut random = vec![0; length];
                rng.fill(&mut random);
                random
            });
            let (before, mut out) = (memory.clone(), vec![0_i64; 4 + places.len() / 8]);
            let base = memory.as_mut_ptr();
            // SAFETY: the array lies in `memory`, and the others have room for its elements.
            unsafe {
                pass.try_call(base, numbers.as_ptr(), input.as_ptr().cast(), out.as_mut_ptr())
            }?;

            let context = format!("{intent:?} of {chain:?} with {numbers:?}");
            assert_eq!((out[1], out[2]), (out[0], 1), "{context}");
            let Some(first) = places.first() else { continue };
            let copied = out[0] != base as i64 + *first as i64;
            assert_eq!(copied, !last.is_contiguous(), "{context}");
            copies += usize::from(copied);
            let seen = out[3..].iter().flat_map(|word| word.to_ne_bytes()).take(places.len());
            assert!(
                intent == Intent::Out || seen.eq(places.iter().map(|at| before[*at])),
                "{context}"
            );
            let mut after = before;
            if !(copied && intent == Intent::In) {
                places.iter().zip(input).for_each(|(at, byte)| after[*at] = byte);
            }
            assert!(memory == after, "{context}");
        }
        Ok(())
    })?;
    assert!(copies > 500, "only {copies} cases needed a copy");
    Ok(())
}
