//! Checks subscripts, sections, substrings and the shapes in array expressions.

use std::collections::HashMap;

use super::cursor::{Cursor, Test, Word, known};
use super::origin::{made_by, name, quoted, unconverted};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{
    Inquiry, IntegerOperator, Module, Opcode, Operation, OperationId, Type, ValueId,
};

/// What is known of a function.
pub struct Known {
    /// For the index of each loop that counts from 1, its last value.
    counts: HashMap<ValueId, ValueId>,
    /// The extents of the constant `fir.shape` that comes before a `fir.array_coor`.
    shapes: HashMap<OperationId, Vec<i64>>,
    /// For each assumed-size dummy, the elements that its actual argument has. They are negative if
    /// they are not known.
    pub assumed_sizes: HashMap<ValueId, Word>,
}

#[derive(Clone, Copy)]
pub struct Range {
    pub lower: Word,
    /// Negative for an assumed size.
    pub extent: Word,
}

impl Known {
    pub fn new(fir: &Module, function: OperationId) -> Self {
        let count = |it: &Operation| {
            let ([first, last, step, ..], Opcode::DoLoop) = (&it.operands[..], it.opcode) else {
                return None;
            };
            let index = *fir[*it.regions.first()?.first()?].arguments.first()?;
            [first, step].iter().all(|one| known(fir, **one) == Some(1)).then_some((index, *last))
        };
        let mut shapes = HashMap::new();
        for block in fir.blocks_in(&fir[function]) {
            let mut last = None;
            for operation in fir.operations(block) {
                use Opcode::*;
                match operation.opcode {
                    Shape
                        if operation
                            .results
                            .iter()
                            .all(|it| fir.uses(*it).all(|user| user.opcode != ArrayCoor)) =>
                    {
                        last =
                            operation.operands.iter().map(|extent| known(fir, *extent)).collect();
                    }
                    ArrayCoor => shapes.extend(last.take().map(|extents| (operation.id, extents))),
                    // These find the array itself.
                    Shape | Shift | ShapeShift | Constant | BoxAddr | BoxDims | FieldIndex
                    | CoordinateOf => {}
                    _ => last = None,
                }
            }
        }
        Self {
            counts: fir.walk(&fir[function]).filter_map(count).collect(),
            shapes,
            assumed_sizes: HashMap::new(),
        }
    }

    /// Flang gives a contiguous section of constant shape as its first element, converted to an array.
    /// An element that is passed for an array looks the same, but has no shape before it.
    pub fn section_at(&self, fir: &Module, element: &Operation) -> Option<&[i64]> {
        let extents = self.shapes.get(&element.id)?;
        let is_array = |user: &Operation| {
            let own = |it: &ValueId| fir.types.extents(fir.types.pointee(fir.type_of(*it)));
            user.opcode == Opcode::Convert
                && user
                    .results
                    .iter()
                    .flat_map(own)
                    .copied()
                    .eq(extents.iter().map(|it| Some(*it as u64)))
        };
        fir.uses(element.result().ok()?).any(is_array).then_some(extents)
    }

    /// How many times the loop of an array expression runs, if this subscript is its index. A subscript
    /// of the user's is read from a variable, or at least converted.
    fn count_of(&self, fir: &Module, subscript: ValueId) -> Option<ValueId> {
        let shifted = made_by(fir, subscript, Opcode::Integer(IntegerOperator::Add));
        self.counts.get(shifted.and_then(|sum| sum.operands.first()).unwrap_or(&subscript)).copied()
    }
}

pub fn check(at: &mut Cursor, known: &Known) {
    let operation = match at.operation().opcode {
        Opcode::ArrayCoor | Opcode::Embox | Opcode::Rebox | Opcode::CoordinateOf | Opcode::Call => {
            at.operation().clone()
        }
        _ => return,
    };
    match operation.opcode {
        Opcode::ArrayCoor => element(at, known, &operation),
        Opcode::CoordinateOf => substring(at, &operation),
        Opcode::Call => assignment(at, &operation),
        _ => section(at, known, &operation),
    };
}

/// The bounds of an array, from its box or its type and an operand that may be left out.
pub fn ranges(at: &mut Cursor, array: ValueId, shape: &[ValueId]) -> Option<Vec<Range>> {
    // A temporary whose box is not read can still be optimised away.
    let embox = made_by(at.fir, array, Opcode::Embox).filter(|_| shape.is_empty());
    if let Some([&[data], &[shape], [], _, _]) = embox.and_then(|it| it.groups().ok()) {
        let all = ranges(at, data, &[shape])?.into_iter();
        return Some(all.map(|range| Range { lower: 1.into(), ..range }).collect());
    }
    let (object, fir) = (at.fir.types.object(at.fir.type_of(array)), &*at.fir);
    let (lowers, extents): (Vec<_>, Vec<_>) = match shape.first().map(|it| fir.definition(*it)) {
        Some(Some(it)) if it.opcode == Opcode::Shape => (vec![], it.operands.to_vec()),
        Some(Some(it)) if it.opcode == Opcode::Shift => (it.operands.to_vec(), vec![]),
        Some(Some(it)) if it.opcode == Opcode::ShapeShift => {
            it.operands.as_chunks().0.iter().map(|&[lower, extent]| (lower, extent)).unzip()
        }
        Some(_) => return None,
        None => Default::default(),
    };
    let (declared, is_box) =
        (fir.types.extents(object).to_vec(), fir.representation(array) == Representation::Box);
    let range = |(dimension, declared): (usize, &Option<u64>)| {
        let extent = match (extents.get(dimension), declared) {
            (_, Some(extent)) => Word::Known(*extent as i64),
            _ if is_box => at.extent(array, dimension),
            (extent, None) => at.word(*extent?),
        };
        Some(Range { lower: lowers.get(dimension).map_or(1.into(), |it| at.word(*it)), extent })
    };
    declared.iter().enumerate().map(range).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// The bounds that subscripts must keep to, and how to word a fault in each dimension.
struct Limits {
    array: String,
    ranges: Vec<Range>,
    /// Whether the last extent is that of an actual argument.
    is_assumed: bool,
}

impl Limits {
    fn new(at: &mut Cursor, known: &Known, array: ValueId, shape: &[ValueId]) -> Option<Self> {
        let (quoted, mut ranges) =
            (format!("`{}`", name(at.fir, array)?), ranges(at, array, shape)?);
        let (last, leading) = ranges.split_last_mut()?;
        let is_assumed = last.extent == Word::Known(-1);
        if let Some(&size) = known.assumed_sizes.get(&array) {
            // The last column may be incomplete.
            let column = leading.iter().fold(1.into(), |size, it| at.multiply(size, it.extent));
            let (spare, is_unknown) = (at.add(column, -1), at.test(Test::Less, size, 0));
            let (rounded, is_empty) = (at.add(size, spare), at.test(Test::Equal, column, 0));
            let (columns, is_open) = (at.divide(rounded, column), at.or(is_unknown, is_empty));
            last.extent = at.choose(is_open, (-1).into(), columns);
        }
        Some(Self { array: quoted, ranges, is_assumed })
    }

    /// `what` is the kind of subscript.
    fn require(
        &self,
        at: &mut Cursor,
        when: Word,
        (what, dimension): (&str, usize),
        subscript: Word,
    ) {
        let Some(&Range { lower, extent }) = self.ranges.get(dimension) else { return };
        let is_last = dimension + 1 == self.ranges.len();
        let is_open = if is_last { at.test(Test::Less, extent, 0) } else { 0.into() };
        let (room, offset) =
            (at.choose(is_open, i64::MAX.into(), extent), at.subtract(subscript, lower));
        let is_outside = at.test(Test::NotBelow, offset, room);
        let (is_wrong, end) = (at.and(when, is_outside), at.add(lower, extent));
        let (upper, Self { array, .. }, number) = (at.add(end, -1), self, dimension + 1);
        let start = format!("{what} {{}} in dimension {number} of {array} is");
        if !(is_last && self.is_assumed) {
            return at.fail_if(
                is_wrong,
                &format!("{start} outside its bounds {{}}:{{}}"),
                &[subscript, lower, upper],
            );
        }
        let is_below = at.test(Test::Less, subscript, lower);
        let is_below = at.and(when, is_below);
        at.fail_if(is_below, &format!("{start} below its lower bound {{}}"), &[subscript, lower]);
        if is_open != Word::Known(1) {
            let message = format!("{start} beyond the actual argument, which ends at {{}}");
            at.fail_if(is_wrong, &message, &[subscript, upper]);
        }
    }
}

fn element(at: &mut Cursor, known: &Known, operation: &Operation) -> Option<()> {
    let [&[array], shape, [], subscripts, _] = operation.groups().ok()? else { return None };
    let counts: Option<Vec<_>> = subscripts.iter().map(|it| known.count_of(at.fir, *it)).collect();
    if let Some(counts) = counts {
        let extents = ranges(at, array, shape)?;
        for (dimension, (count, range)) in counts.into_iter().zip(extents).enumerate() {
            let (count, own) = (at.word(count), quoted(at.fir, array));
            require_shape(at, [&own, "another operand"], dimension, [range.extent, count]);
        }
        return None;
    }
    let section = known.section_at(at.fir, operation).unwrap_or_default();
    let limits = Limits::new(at, known, array, shape).filter(|_| !section.contains(&0))?;
    for (dimension, subscript) in subscripts.iter().enumerate() {
        let first = at.word(*subscript);
        let what =
            if dimension < section.len() { "the section's subscript" } else { "the subscript" };
        limits.require(at, 1.into(), (what, dimension), first);
        if let Some(extent) = section.get(dimension).filter(|extent| **extent > 1) {
            let last = at.add(first, extent - 1);
            limits.require(at, 1.into(), (what, dimension), last);
        }
    }
    None
}

fn require_shape(at: &mut Cursor, [one, other]: [&str; 2], dimension: usize, extents: [Word; 2]) {
    let (differ, number) = (at.test(Test::Unequal, extents[0], extents[1]), dimension + 1);
    let message = format!(
        "the shapes differ in dimension {number}: {one} has {{}} elements, but {other} has {{}}"
    );
    at.fail_if(differ, &message, &extents);
}

/// A section that has no elements may have any subscripts (F2018 9.5.3.3.2).
fn section(at: &mut Cursor, known: &Known, operation: &Operation) -> Option<()> {
    let groups = operation.split(&operation.operands, "operandSegmentSizes").ok()?;
    let [&[array], shape, &[slice], ..] = groups[..] else { return None };
    let slice = made_by(at.fir, slice, Opcode::Slice)?.clone();
    let ([triplets, components, substring], limits) =
        (slice.groups().ok()?, Limits::new(at, known, array, shape)?);
    let (mut has_elements, mut ends) = (Word::Known(1), Vec::new());
    for (dimension, &[first, last, step]) in triplets.as_chunks().0.iter().enumerate() {
        let first = at.word(first);
        ends.push((("the subscript", dimension), first));
        if made_by(at.fir, last, Opcode::Undefined).is_none() {
            let (last, step) = (at.word(last), at.word(step));
            let span = at.subtract(last, first);
            let span = at.add(span, step);
            let count = at.divide(span, step);
            let (is_some, steps) = (at.test(Test::Less, 0.into(), count), at.add(count, -1));
            let distance = at.multiply(steps, step);
            has_elements = at.and(has_elements, is_some);
            ends.pop();
            ends.extend(
                [first, at.add(first, distance)]
                    .map(|it| (("the section's subscript", dimension), it)),
            );
        }
    }
    ends.into_iter()
        .for_each(|(what, subscript)| limits.require(at, has_elements, what, subscript));
    let (&[skipped, count], []) = (substring, components) else { return None };
    let (length, [skipped, count]) =
        (length_of(at, array)?, [skipped, count].map(|it| at.word(it)));
    require_substring(at, has_elements, &limits.array, [skipped, count, length]);
    None
}

fn require_substring(
    at: &mut Cursor,
    when: Word,
    string: &str,
    [skipped, count, length]: [Word; 3],
) {
    let (first, last) = (at.add(skipped, 1), at.add(skipped, count));
    let (is_before, is_after) =
        (at.test(Test::Less, skipped, 0), at.test(Test::Less, length, last));
    let (is_outside, is_some) = (at.or(is_before, is_after), at.test(Test::Less, 0.into(), count));
    let is_wrong = [when, is_some].into_iter().fold(is_outside, |all, one| at.and(one, all));
    let message = format!("the substring {{}}:{{}} of {string} is outside its length {{}}");
    at.fail_if(is_wrong, &message, &[first, last, length]);
}

/// A substring is the address of a character in its string, seen as an array, and is then given a length.
fn substring(at: &mut Cursor, operation: &Operation) -> Option<()> {
    let ([letters, skipped], start, fir) =
        (operation.exactly().ok()?, operation.result().ok()?, &*at.fir);
    let string = made_by(fir, letters, Opcode::Convert)?.first().ok()?;
    let one =
        *made_by(fir, skipped, Opcode::Integer(IntegerOperator::Subtract))?.operands.last()?;
    let is_string =
        matches!(fir.types[fir.types.pointee(fir.type_of(string))], Type::Character { .. });
    let name = name(fir, string).filter(|_| is_string && known(fir, one) == Some(1))?;
    let is_string = |it: &ValueId| {
        matches!(fir.types[fir.types.pointee(fir.type_of(*it))], Type::Character { .. })
    };
    let converted =
        fir.uses(start).filter(|it| it.opcode == Opcode::Convert).flat_map(|it| &it.results);
    let part = converted.copied().find(is_string).unwrap_or(start);
    let count = match fir.types[fir.types.pointee(fir.type_of(part))] {
        Type::Character { length: Some(count), .. } => Word::Known(count as i64),
        _ => {
            let count =
                *fir.uses(part).find(|it| it.opcode == Opcode::EmboxChar)?.operands.last()?;
            at.word(count)
        }
    };
    let (skipped, length) = (at.word(skipped), length_of(at, string)?);
    require_substring(at, 1.into(), &format!("`{name}`"), [skipped, count, length]);
    None
}

/// The length of a string, or of an array's strings.
pub fn length_of(at: &mut Cursor, mut string: ValueId) -> Option<Word> {
    for _ in 0..16 {
        let Type::Character { kind, length } =
            at.fir.types[at.fir.types.object_element(at.fir.type_of(string))]
        else {
            return None;
        };
        if let Some(length) = length {
            return Some(Word::Known(length as i64));
        } else if at.fir.representation(string) == Representation::Box {
            let wide = at.integer(64);
            let bytes = at.value(Opcode::Inquire(Inquiry::ElementSize), &[string], wide);
            return Some(at.divide(Word::Value(bytes), i64::from(kind).into()));
        }
        let source = at.fir.definition(string)?;
        let groups = || source.split(&source.operands, "operandSegmentSizes").ok();
        let given = match source.opcode {
            Opcode::Declare => groups()?.get(2)?.first().copied(),
            Opcode::ArrayCoor => groups()?.get(4)?.first().copied(),
            Opcode::UnboxChar => source.results.last().copied(),
            Opcode::BoxAddr => None,
            _ => return None,
        };
        match given {
            Some(length) => return Some(at.word(length)),
            None => string = source.first().ok()?,
        }
    }
    None
}

/// The box that an assignment is to, unless that is an allocatable which takes the value's shape. Flang
/// stores any other in a variable of its own.
pub fn assigned_box(fir: &Module, call: &Operation) -> Option<ValueId> {
    (call.optional_text("callee")? == "_FortranAAssign").then_some(())?;
    let place = unconverted(fir, call.first().ok()?);
    made_by(fir, place, Opcode::Alloca)
        .filter(|it| !it.has("uniq_name") && !it.has("bindc_name"))?;
    let mut stores = fir.uses(place).filter(|it| it.opcode == Opcode::Store);
    stores.next().filter(|_| stores.next().is_none())?.first().ok()
}

/// The runtime compares only the counts of elements.
fn assignment(at: &mut Cursor, call: &Operation) -> Option<()> {
    let (to, from) = (assigned_box(at.fir, call)?, unconverted(at.fir, *call.operands.get(1)?));
    let names = [format!("`{}`", name(at.fir, to)?), "the value".into()];
    let (to, from) = (ranges(at, to, &[])?, ranges(at, from, &[])?);
    for (dimension, (to, from)) in to.into_iter().zip(from).enumerate() {
        require_shape(at, [&names[0], &names[1]], dimension, [to.extent, from.extent]);
    }
    None
}
