//! What the manual promises of every kernel, at each width.

use std::sync::atomic::{AtomicUsize, Ordering};

use fortlift::abi::{CType, Prototype};
use fortlift::host::{Callable, Jit};
use fortlift::{ElementType, Emitter, Expression, Fold, Result, View};

use super::memory::{Fenced, Place};
use super::widths;
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_shared_node_counts_once, ten_thousand_distinct_nodes, thousands_of_operands,
        a_literal_is_no_part_of_a_kernel, products_fuse_only_on_request, a_shift_makes_no_temporary,
        an_element_that_is_left_out_is_not_written, a_destination_larger_than_the_cache);
}

pub type Statement = Callable<fn(*mut f64, *const f64, i64)>;

pub fn jit_at(bits: u32) -> Outcome<Jit> {
    Ok(Jit::new()?.configure(|codegen| codegen.with_vector_bits(bits)))
}

/// A function of two vectors of one length.
pub fn statement(
    jit: &mut Jit,
    body: impl FnOnce(&mut Emitter, &View, &View) -> Result<()>,
) -> Outcome<Statement> {
    let name = format!("statement{}", jit.module().declarations().get_functions().count());
    let id = jit.define(
        &name,
        &Prototype::new([CType::Pointer, CType::Pointer, CType::I64]),
        |f, given| {
            let mut vector = |place: usize| {
                f.embox(given[place].scalar()?, ElementType::REAL8, [given[2].scalar()?])
            };
            let (a, b) = (vector(0)?, vector(1)?);
            body(f, &a, &b).map(|()| None)
        },
    )?;
    Ok(jit.function(id)?)
}

fn assignment(jit: &mut Jit, value: impl FnOnce(Expression) -> Expression) -> Outcome<Statement> {
    statement(jit, |f, a, b| f.assign_elements(a, &value(b.into())))
}

pub fn apply(statement: &Statement, b: &[f64]) -> Vec<f64> {
    let mut a = vec![-1.0; b.len()];
    // SAFETY: both have that length.
    unsafe { statement.call(a.as_mut_ptr(), b.as_ptr(), b.len() as i64) };
    a
}

pub fn ramp(length: usize) -> Vec<f64> {
    (1..=length).map(|number| number as f64 / 7.0).collect()
}

/// As a tree it would have 2^200 nodes.
fn a_shared_node_counts_once() -> Outcome {
    let b = ramp(45);
    let expected = Vec::from_iter(b.iter().map(|b| (0..200).fold(*b, |x, _| (x + b / x) * 0.5)));
    for bits in widths() {
        let newton = assignment(&mut jit_at(bits)?, |b| {
            (0..200).fold(b.clone(), |x, _| (&x + &b / &x) * 0.5)
        })?;
        assert_eq!(apply(&newton, &b), expected, "{bits} bits");
    }
    Ok(())
}

/// The first 1,700 products are all alive at once.
fn ten_thousand_distinct_nodes() -> Outcome {
    fn value<T: Clone>(b: T, scale: fn(T, f64) -> T, add: fn(T, T) -> T) -> T {
        let products = Vec::from_iter((0..1700).map(|it| scale(b.clone(), f64::from(it))));
        let sum = products.iter().cloned().fold(b.clone(), add);
        products.into_iter().rev().fold(sum, |sum, product| add(scale(sum, 0.999), product))
    }
    let b = ramp(21);
    let expected = Vec::from_iter(b.iter().map(|b| value(*b, |a, b| a * b, |a, b| a + b)));
    for bits in widths().into_iter().filter(|bits| *bits > 0) {
        let large = assignment(&mut jit_at(bits)?, |b| value(b, |a, b| a * b, |a, b| a + b))?;
        assert_eq!(apply(&large, &b), expected, "{bits} bits");
    }
    Ok(())
}

fn thousands_of_operands() -> Outcome {
    const LENGTH: usize = 19;
    for bits in widths().into_iter().filter(|bits| *bits > 0) {
        let count = if bits > 128 { 2000 } else { 100 };
        let b = ramp(LENGTH + count);
        let windows = statement(&mut jit_at(bits)?, |f, a, b| {
            let mut window = |view, start: usize| {
                f.section(
                    view,
                    fortlift::subscripts![{ start as i64 + 1 }:{ (start + LENGTH) as i64 }],
                )
            };
            let (a, mut sum) = (window(a, 0)?, Expression::from(0.0));
            for start in 0..count {
                sum = sum + &window(b, start)?;
            }
            f.assign_elements(&a, &sum)
        })?;
        let expected =
            Vec::from_iter(b.windows(count).take(LENGTH).map(|it| it.iter().sum::<f64>()));
        assert_eq!(apply(&windows, &b)[..LENGTH], expected, "{bits} bits");
    }
    Ok(())
}

fn a_literal_is_no_part_of_a_kernel() -> Outcome {
    let mut jit = Jit::new()?;
    for (scale, shift) in [(2.0, 2), (0.5, 0), (1.0, -7)] {
        let line = assignment(&mut jit, |b| b * scale + shift)?;
        assert_eq!(apply(&line, &[8.0; 20]), [8.0 * scale + f64::from(shift); 20]);
    }
    let names = jit.module().declarations().get_functions().filter_map(|(_, it)| it.name.clone());
    assert_eq!(names.filter(|name| name.starts_with("fortlift.Assign")).count(), 1);
    Ok(())
}

fn products_fuse_only_on_request() -> Outcome {
    let b = ramp(77);
    for (bits, asks) in widths().into_iter().flat_map(|bits| [(bits, false), (bits, true)]) {
        let mut jit = jit_at(bits)?.configure(|codegen| codegen.with_fused_multiply_add(asks));
        let fuses = asks && jit.module().isa().has_native_fma();
        let expected =
            Vec::from_iter(b.iter().map(|b| if fuses { b.mul_add(*b, -b) } else { b * b - b }));
        assert_eq!(apply(&assignment(&mut jit, |b| &b * &b - &b)?, &b), expected, "{bits} bits");
        let rounded = Vec::from_iter(b.iter().map(|b| b * b - b));
        assert_eq!(expected != rounded, fuses);
    }
    Ok(())
}

fn a_shift_makes_no_temporary() -> Outcome {
    static BLOCKS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn counting(bytes: usize) -> *mut libc::c_void {
        BLOCKS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: any size will do.
        unsafe { libc::malloc(bytes) }
    }
    for bits in widths() {
        let given = |jit: Jit, name| jit.with_symbol(name, counting as *const u8);
        let mut jit = ["malloc", "fortlift_allocate"].into_iter().fold(jit_at(bits)?, given);
        let doubling = assignment(&mut jit, |b| b * 2)?;
        let reversing = statement(&mut jit, |f, a, b| {
            let reversed = f.section(b, fortlift::subscripts![100:1:-1])?;
            f.assign_elements(a, &(&reversed).into())
        })?;
        for (to, from) in [(0, 1), (1, 0), (3, 3), (40, 0), (0, 70)] {
            let (before, mut memory) = (ramp(200), ramp(200));
            let start = memory.as_mut_ptr();
            // SAFETY: both parts are within the memory.
            unsafe { doubling.call(start.add(to), start.add(from), 100) };
            assert!(
                (0..100).all(|it| memory[to + it] == 2.0 * before[from + it]),
                "{bits} bits, {from} to {to}"
            );
        }
        assert_eq!(BLOCKS.load(Ordering::Relaxed), 0, "{bits} bits");
        let mut memory = ramp(100);
        // SAFETY: it has that length.
        unsafe { reversing.call(memory.as_mut_ptr(), memory.as_ptr(), 100) };
        assert!(
            memory.iter().rev().eq(&ramp(100)) && BLOCKS.swap(0, Ordering::Relaxed) == 1,
            "{bits} bits"
        );
    }
    Ok(())
}

/// The second half of the destination is on a page that has no access.
fn an_element_that_is_left_out_is_not_written() -> Outcome {
    let (b, mut room) = (ramp(90), Fenced::new());
    for bits in widths() {
        let masked = statement(&mut jit_at(bits)?, |f, a, b| {
            let b = Expression::from(b);
            f.assign_elements(a, &b.merge((-&b).merge(a, b.less(6.5)), b.less(2.0)))
        })?;
        let a = room.put(&[0; 8 * 45], Place::AtEnd);
        // SAFETY: the masks select only the first 45.
        unsafe { masked.call(a.as_mut_ptr().cast(), b.as_ptr(), 90) };
        let expected = b[..45].iter().flat_map(|b| if *b < 2.0 { *b } else { -b }.to_ne_bytes());
        assert!(a.iter().copied().eq(expected), "{bits} bits");
    }
    Ok(())
}

fn a_destination_larger_than_the_cache() -> Outcome {
    let b = ramp(5_000_003);
    for bits in widths().into_iter().filter(|bits| *bits > 128) {
        let mut jit = jit_at(bits)?;
        let (a, counting) = (apply(&assignment(&mut jit, |b| b + 1)?, &b), Fold::Count);
        assert!(a.iter().zip(&b).all(|(a, b)| *a == b + 1.0), "{bits} bits");
        let count = statement(&mut jit, |f, a, b| {
            let count = f.reduce_elements(counting, &Expression::from(b).greater(1.0), None)?;
            f.assign_elements(a, &count.into())
        })?;
        assert!(apply(&count, &b).iter().all(|it| *it == (b.len() - 7) as f64), "{bits} bits");
    }
    Ok(())
}
