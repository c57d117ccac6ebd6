//! Corners that other implementations have got wrong, and forms that the random chains lack.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::host::Jit;
use fortlift::{
    Attribute, Bounds, CValue, CharacterBox, Descriptor, Dimension, Element, ElementType, Emitter,
    Index, Intent, LowerBounds, Result, Subscript, View,
};

use super::{DATA, scalars};
use crate::support::{
    jit::{flang_library, jit_on},
    *,
};
use ElementType as E;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: contiguity, row_major, huge_steps, lower_bounds, unlimited_pointers_keep_their_bounds);
    tests!(suite, []: assumed_size_through_assumed_rank, assumed_rank_changes_type);
    tests!(suite, []: absent_arguments_are_not_copied, a_parent_view_has_gaps);
    tests!(suite, [RUNTIME]: empty_sections);
    tests!(suite, [FLANG, GCC, RUNTIME]: characters_go_to_flang_and_back);
}

/// What a body is given: the integers 1 to 32 in memory, and a way to make a number.
struct Given {
    data: Value,
    /// A zero that is known only at run time, or else a constant.
    zero: Index,
}

impl Given {
    fn number(&self, f: &mut Emitter, number: i64) -> Index {
        match self.zero {
            Index::Value(zero) => f.ins().iadd_imm_s(zero, number).into(),
            Index::Constant(_) => number.into(),
        }
    }

    fn triplet(&self, f: &mut Emitter, numbers: [i64; 3]) -> Subscript {
        let [first, last, step] = numbers.map(|number| self.number(f, number));
        Subscript::triplet(first, last, step)
    }

    fn array(&self, f: &mut Emitter, bounds: &[(i64, i64)]) -> Result<View> {
        let dimension = |&(low, high): &_| Bounds::new(self.number(f, low), self.number(f, high));
        let shape: Vec<_> = bounds.iter().map(dimension).collect();
        f.embox(self.data, E::INTEGER4, shape)
    }
}

/// The body's answers are these, with constants and with run-time numbers, and with checks on.
fn expect(expected: &[i64], body: impl Fn(&mut Emitter, &Given) -> Result<Vec<Index>>) -> Outcome {
    expect_on(None, expected, body)
}

/// The same on that release of the runtime.
fn expect_on(
    release: Option<u32>,
    expected: &[i64],
    body: impl Fn(&mut Emitter, &Given) -> Result<Vec<Index>>,
) -> Outcome {
    for constant in [true, false] {
        let mut jit = jit_on(release)?.configure(|codegen| codegen.with_checks(true));
        let prototype = Prototype::new([CType::Pointer, CType::I64, CType::Pointer]);
        let id = jit.define("case", &prototype, |f, arguments| {
            let [data, zero, out] = scalars(arguments);
            let answers =
                body(f, &Given { data, zero: if constant { 0.into() } else { zero.into() } })?;
            assert_eq!(answers.len(), expected.len());
            for (at, answer) in (0..).zip(answers) {
                let value = f.value(answer)?;
                f.ins().store(DATA, value, out, 8 * at);
            }
            Ok(None)
        })?;
        let (mut data, mut out): (Vec<i32>, _) = ((1..=32).collect(), vec![0; expected.len()]);
        let case = jit.function::<fn(*mut i32, i64, *mut i64)>(id)?;
        // SAFETY: the arrays fit in `data`, and there is room for each answer.
        unsafe { case.try_call(data.as_mut_ptr(), 0, out.as_mut_ptr()) }?;
        assert_eq!(out, expected, "constant: {constant}");
    }
    Ok(())
}

/// `p => view`, through memory.
fn pointer(f: &mut Emitter, view: &View) -> Result<View> {
    let stored = f.store(view, Attribute::Pointer)?;
    f.load(&stored)
}

/// `LBOUND`, then `UBOUND`.
fn bounds(f: &mut Emitter, view: &View) -> Result<Vec<Index>> {
    let lower: Result<Vec<_>> = (1..=view.rank()).map(|dim| f.lower_bound(view, dim)).collect();
    lower?
        .into_iter()
        .map(Ok)
        .chain((1..=view.rank()).map(|dim| f.upper_bound(view, dim)))
        .collect()
}

fn element(f: &mut Emitter, view: &View, at: i32) -> Result<Index> {
    let element = f.section(view, [at])?;
    Ok(f.get(&element)?.value().into())
}

fn contiguity() -> Outcome {
    // One column with a step, no elements, one element, one row: as views, then as pointers.
    expect(&[1, 1, 1, 1, 1, 1, 0, 0], |f, given| {
        let (a, mut answers) = (given.array(f, &[(1, 4), (1, 6)])?, Vec::new());
        for subscripts in [
            [Subscript::ALL, given.triplet(f, [2, 2, 3])],
            [given.triplet(f, [1, 0, 3]), Subscript::ALL],
            [given.triplet(f, [2, 2, 3]), given.triplet(f, [1, 1, 1])],
            [given.triplet(f, [2, 2, 1]), Subscript::ALL],
        ] {
            let section = f.section(&a, subscripts)?;
            for view in [&section, &pointer(f, &section)?] {
                answers.push(f.is_contiguous(view)?.into());
            }
        }
        Ok(answers)
    })
}

/// Even where the whole array is known to be contiguous.
fn a_parent_view_has_gaps() -> Outcome {
    expect(&[0, 8, 1], |f, given| {
        let (size, parent) = (given.number(f, 12), Element::derived(8, None));
        let children = f.embox(given.data, Element::derived(size, None), [2])?;
        let (parents, same) =
            (f.narrow(&children, parent)?, f.narrow(&children, parent.polymorphic())?);
        Ok(vec![
            f.is_contiguous(&parents)?.into(),
            parents.element_size(),
            f.is_contiguous(&same)?.into(),
        ])
    })
}

/// C's `int a[2][3]`, counted from 0, and its copy in Fortran's order.
fn row_major() -> Outcome {
    expect(&[0, 1, 4, 2, 5, 3, 6], |f, given| {
        let dimensions = [[0, 2, 12], [0, 3, 4]].map(|numbers| {
            let [lower_bound, extent, stride] = numbers.map(|number| given.number(f, number));
            Dimension { lower_bound, extent, stride }
        });
        let a = f.embox_strided(given.data, E::INTEGER4, &dimensions)?;
        let (mut answers, packed) = (vec![f.is_contiguous(&a)?.into()], f.copy_in(&a, Intent::In)?);
        let flat = f.remap(&packed, [6])?;
        for at in 1..=6 {
            answers.push(element(f, &flat, at)?);
        }
        f.copy_out(packed).map(|()| answers)
    })
}

/// `(last - first + step) / step` would overflow.
fn huge_steps() -> Outcome {
    for triplet in [[5, 9, i64::MAX], [5, 1, i64::MIN]] {
        expect(&[1, 5], |f, given| {
            let (a, triplet) = (given.array(f, &[(1, 9)])?, given.triplet(f, triplet));
            let section = f.section(&a, [triplet])?;
            Ok(vec![f.size(&section)?, element(f, &section, 1)?])
        })?;
    }
    Ok(())
}

fn empty_sections() -> Outcome {
    expect(&[1, -1, 0, 1, 1, -1, 0, 1], |f, given| {
        let g = given.array(f, &[(5, 2), (-1, 1)])?;
        let p = pointer(f, &g)?;
        Ok([bounds(f, &g)?, bounds(f, &p)?].concat())
    })?;
    // The size, bounds and sum of a dummy argument `x(7:)`.
    for (triplet, expected) in
        [([2, 8, -3], [0, 1, 0, 0]), ([5, 4, 3], [0, 1, 0, 0]), ([8, 2, -3], [3, 7, 9, 8 + 5 + 2])]
    {
        expect_on(Some(22), &expected, |f, given| {
            let (v, triplet) = (given.array(f, &[(1, 9)])?, given.triplet(f, triplet));
            let section = f.section(&v, [triplet])?;
            let actual = pointer(f, &section)?;
            let x = f.rebound(&actual, [7])?;
            let sum = f.sum(&x).emit()?.value();
            Ok([vec![f.size(&x)?], bounds(f, &x)?, vec![sum.into()]].concat())
        })?;
    }
    Ok(())
}

fn lower_bounds() -> Outcome {
    expect(&[-3, 1, 1, 5, -2, 0, 12, 10, 8, 1, 1], |f, given| {
        let (a, m) = (given.array(f, &[(-3, 1)])?, given.array(f, &[(0, 5), (2, 4)])?);
        let (all, rows) = (f.section(&a, [Subscript::ALL])?, given.triplet(f, [5, 0, -2]));
        let column = f.section(&m, [rows, 3.into()])?;
        let (column, mut answers) = (f.rebound(&column, [-2])?, Vec::new());
        for target in [&a, &all, &column] {
            let p = pointer(f, target)?;
            answers.extend(bounds(f, &p)?);
        }
        for at in -2..=0 {
            answers.push(element(f, &column, at)?);
        }
        let dummy = f.rebound(&a, [1])?;
        answers.extend([f.lower_bound(&dummy, 1)?, element(f, &dummy, 1)?]);
        Ok(answers)
    })
}

fn unlimited_pointers_keep_their_bounds() -> Outcome {
    expect(&[-3, 1, 9, 4, 2], |f, given| {
        let a = given.array(f, &[(-3, 1)])?;
        let p = pointer(f, &a.unlimited())?;
        let integers = f.narrow(&p, E::INTEGER4)?;
        let dynamic = vec![p.type_code(), p.element_size(), element(f, &integers, -2)?];
        Ok([bounds(f, &p)?, dynamic].concat())
    })
}

fn assumed_size_through_assumed_rank() -> Outcome {
    expect(&[1, -3, 1, 4, -1, 12], |f, given| {
        let shape = [given.number(f, 3).into(), Bounds::assumed_size(4)];
        let a = f.embox(given.data, E::INTEGER4, shape)?;
        let any = Descriptor::assumed_rank(f.store(&a, Attribute::Other)?.address(), E::INTEGER4);
        let second = given.number(f, 2);
        let last = f.dimension_of(&any, second)?;
        let [assumed, contiguous] =
            [f.is_assumed_size(&any)?, f.contiguity_of(&any)?].map(Index::from);
        Ok(vec![
            assumed,
            f.element_count_of(&any)?,
            contiguous,
            last.lower_bound,
            last.extent,
            last.stride,
        ])
    })
}

/// The size, code and type information after each rebox.
fn assumed_rank_changes_type() -> Outcome {
    let expected = [[80, 42, 2], [64, 42, 1], [80, 42, 2], [4, 9, 0], [4, 9, 0]];
    expect(expected.as_flattened(), |f, given| {
        let (parent, child) = (f.value(1)?, f.value(2)?);
        let (parent, child) =
            (Element::derived(64, Some(parent)), Element::derived(80, Some(child)));
        let (objects, integers) = (f.embox(given.data, child, [1])?, given.array(f, &[(1, 2)])?);
        let mut answers = Vec::new();
        for (view, from, to) in [
            (&objects, child, parent.polymorphic()),
            (&objects, parent.polymorphic(), parent),
            (&objects, parent.polymorphic(), E::UNLIMITED.into()),
            (&integers, E::INTEGER4.into(), E::UNLIMITED.into()),
            (&integers.unlimited(), E::UNLIMITED.into(), E::INTEGER4.into()),
        ] {
            let any = Descriptor::assumed_rank(f.store(view, Attribute::Other)?.address(), from);
            let copy = f.rebox(&any, to, LowerBounds::Ones, Attribute::Other)?.address();
            let header = f.header_of(&Descriptor::assumed_rank(copy, E::UNLIMITED))?;
            answers.extend([header.element_size, header.type_code, header.type_info]);
        }
        Ok(answers)
    })
}

fn absent_arguments_are_not_copied() -> Outcome {
    expect(&[0, 0, 1, 0], |f, given| {
        let (a, odd) = (given.array(f, &[(1, 9)])?, given.triplet(f, [1, 9, 2]));
        let section = f.section(&a, [odd])?;
        let (disassociated, null) = (f.store(&section, Attribute::Pointer)?, f.value(given.zero)?);
        f.ins().store(DATA, null, disassociated.address(), 0);
        let mut answers = Vec::new();
        for source in [Descriptor::new(null, E::INTEGER4, 1), disassociated] {
            let packed = f.copy_in_descriptor(&source, Intent::InOut)?;
            let (one, zero) = (f.value(1)?, f.value(0)?);
            answers.extend(
                [f.ins().select(packed.address(), one, zero), packed.data()].map(Index::from),
            );
            f.copy_out(packed)?;
        }
        Ok(answers)
    })
}

/// Flang passes us a box. We pass its substring back, as a box and through a descriptor.
fn characters_go_to_flang_and_back() -> Outcome {
    let library = flang_library(
        "integer(8) function start(ours)
           integer(8), external :: ours
           start = ours(4_'abcdefg')
         end
         integer(8) function boxed(s)
           character(*, 4) :: s
           boxed = 1000 * len(s) + ichar(s(len(s):))
         end
         integer(8) function described(s)
           character(:, 4), pointer :: s
           described = 1000 * len(s) + ichar(s(1:1))
         end",
    )?;
    let mut jit = Jit::new()?.with_library(&library);
    let taking = |ty| Prototype::new([ty]).returning(CType::I64);
    let ours = jit.define("ours", &taking(CType::Character), |f, arguments| {
        let (address, length) = arguments[0].pair()?;
        let whole = f.character_view(CharacterBox::new(E::CHARACTER4, address, length))?;
        let tail = f.substring(&whole, 3, length)?;
        let stored = f.store(&tail, Attribute::Pointer)?;
        let loaded = f.load(&stored)?;
        let characters = CValue::from(f.character_box(&loaded)?);
        let by_box = f.codegen().plan(&taking(CType::Character))?;
        let by_address = f.codegen().plan(&taking(CType::Pointer))?;
        let results = [
            f.call("boxed_", &by_box, &[characters])?,
            f.call("described_", &by_address, &[stored.address().into()])?,
        ];
        let [high, low] = scalars(&results.map(|result| result.expect("a result")));
        let scale = f.ins().iconst(types::I64, 10_000);
        let high = f.ins().imul(high, scale);
        Ok(Some(f.ins().iadd(high, low).into()))
    })?;
    let main = jit.define("main", &Prototype::new([]).returning(CType::I64), |f, _| {
        let boxed = f.embox_procedure(ours, &f.codegen().plan(&taking(CType::Character))?)?;
        let (plan, ours) =
            (f.codegen().plan(&taking(CType::Pointer))?, f.procedure_argument(&boxed)?);
        f.call("start_", &plan, &[ours])
    })?;
    // SAFETY: it takes nothing.
    assert_eq!(unsafe { jit.function::<fn() -> i64>(main)?.call() }, 5103_5099);
    Ok(())
}
