//! The naive meaning of a chain: a list of element addresses, with no strides. It also draws the
//! chain's numbers, since it knows which ones are in bounds.

use fastrand::Rng;
use fortlift::Category;

use super::chain::*;

#[derive(Clone, Debug)]
pub struct Array {
    /// `LBOUND` and the extent of each dimension.
    pub bounds: Vec<(i64, i64)>,
    /// The offset of each element from the chain's first array, in array element order.
    pub offsets: Vec<i64>,
    pub element_size: i64,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub numbers: Vec<i64>,
    /// The size of the first array.
    pub bytes: usize,
    /// The last pointer's target.
    pub last: Array,
}

impl Array {
    /// The subscripts of the element at this position in array element order.
    pub fn subscripts(&self, position: usize) -> Vec<i64> {
        let mut rest = position as i64;
        let subscript = |&(lower, extent): &(i64, i64)| {
            let here = rest % extent;
            rest /= extent;
            lower + here
        };
        self.bounds.iter().map(subscript).collect()
    }

    pub fn is_contiguous(&self) -> bool {
        self.element_size == 0
            || self.offsets.windows(2).all(|pair| pair[1] - pair[0] == self.element_size)
    }
}

struct Draw<'r> {
    rng: &'r mut Rng,
    numbers: Vec<i64>,
    allows_empty: bool,
}

pub fn case(chain: &Chain, rng: &mut Rng) -> Case {
    // A scalar subscript has no valid value in an empty dimension: then start again.
    std::iter::repeat_with(|| {
        let allows_empty = rng.u8(..3) == 0;
        Draw { rng, numbers: Vec::new(), allows_empty }.chain(chain)
    })
    .find_map(|case| case)
    .expect("an endless search")
}

impl Draw<'_> {
    fn put(&mut self, number: i64) -> i64 {
        self.numbers.push(number);
        number
    }

    fn pick(&mut self, least: i64, most: i64) -> i64 {
        let number = self.rng.i64(least..=most);
        self.put(number)
    }

    fn is_empty(&mut self) -> bool {
        self.allows_empty && self.rng.u8(..8) == 0
    }

    fn lower_bound(&mut self) -> i64 {
        let reach = if self.rng.u8(..10) == 0 { 1 << 30 } else { 5 };
        self.pick(-reach, reach)
    }

    /// A dimension of at most `room` elements. An empty one may have its bounds far apart.
    fn dimension(&mut self, room: &mut i64, has_upper: bool) -> (i64, i64) {
        let lower = self.lower_bound();
        let extent = match *room == 0 || (has_upper && self.is_empty()) {
            true => self.rng.i64(-2..=0),
            false => self.rng.i64(1..=(*room).min(7)).max(self.rng.i64(1..=(*room).min(7))),
        };
        *room /= extent.max(1);
        if has_upper {
            self.put(lower + extent - 1);
        }
        if extent > 0 { (lower, extent) } else { (1, 0) }
    }

    fn chain(mut self, chain: &Chain) -> Option<Case> {
        let Entity { ty, rank, .. } = chain.array;
        let least = if self.is_empty() { -2 } else { 1 };
        let length = if ty.is(Category::Character) { self.pick(least, 6).max(0) } else { 1 };
        let (element_size, mut room) = (length * ty.size(), 400);
        let bounds: Vec<_> = (1..=rank)
            .map(|dim| self.dimension(&mut room, !chain.assumed_size || dim < rank))
            .collect();
        let offsets: Vec<_> = (0..size(&bounds)).map(|position| position * element_size).collect();
        let bytes = offsets.len() * element_size as usize;
        let mut array = Array { bounds, offsets, element_size };
        for step in &chain.steps {
            array = self.step(step, array)?;
        }
        Some(Case { numbers: self.numbers, bytes, last: array })
    }

    fn step(&mut self, step: &Step, mut array: Array) -> Option<Array> {
        if let Some(subscripts) = &step.subscripts {
            array = self.section(subscripts, &array)?;
        }
        if let Some(part) = step.part {
            let (offset, size) = self.part(part, step.target.ty, array.element_size);
            array.offsets.iter_mut().for_each(|element| *element += offset);
            array.bounds.iter_mut().for_each(|(lower, _)| *lower = 1);
            array.element_size = size;
        }
        if step.pointer.ty != step.target.ty {
            array.element_size = step.pointer.ty.size();
        }
        match step.binding {
            Binding::Plain => {}
            Binding::LowerBounds => array.bounds.iter_mut().for_each(|(lower, extent)| {
                let given = self.lower_bound();
                *lower = if *extent == 0 { 1 } else { given };
            }),
            Binding::Remap => {
                let mut room = array.offsets.len() as i64;
                array.bounds =
                    (0..step.pointer.rank).map(|_| self.dimension(&mut room, true)).collect();
                array.offsets.truncate(size(&array.bounds) as usize);
            }
        }
        Some(array)
    }

    fn section(&mut self, subscripts: &[Subscript], array: &Array) -> Option<Array> {
        let (mut bounds, mut positions, mut span) = (Vec::new(), vec![0], 1);
        for (&form, &(lower, extent)) in subscripts.iter().zip(&array.bounds) {
            let upper = lower + extent - 1;
            let taken = match form {
                Subscript::Scalar if extent == 0 => return None,
                Subscript::Scalar => vec![self.pick(lower, upper)],
                Subscript::All => (lower..=upper).collect(),
                _ => self.triplet(form == Subscript::Triplet, lower, upper),
            };
            bounds.extend((form != Subscript::Scalar).then_some((1, taken.len() as i64)));
            let shifted = |at: &i64| {
                let skipped = (at - lower) * span;
                positions.iter().map(move |position| position + skipped)
            };
            positions = taken.iter().flat_map(shifted).collect();
            span *= extent;
        }
        let offsets = positions.iter().map(|position| array.offsets[*position as usize]).collect();
        Some(Array { bounds, offsets, ..*array })
    }

    /// The subscripts that a triplet takes. Its end may lie outside the bounds if none of them does.
    fn triplet(&mut self, has_step: bool, lower: i64, upper: i64) -> Vec<i64> {
        let steps = [1, 1, -1, -1, 2, 2, -2, 3, -3, 9];
        let step: i64 = if has_step { steps[self.rng.usize(..steps.len())] } else { 1 };
        let (near, far) = if step > 0 { (lower, upper) } else { (upper, lower) };
        let (first, last) = if upper < lower || self.is_empty() {
            let first = near + self.rng.i64(-3..=9);
            (first, first - step.signum() * self.rng.i64(1..=7))
        } else {
            let mut inwards = || step.signum() * self.rng.i64(0..=(upper - lower) / 3);
            let (first, end) = (near + inwards(), far - inwards());
            let reached = first + (end - first) / step * step;
            (first, reached + step.signum() * self.rng.i64(0..step.abs()))
        };
        self.numbers.extend([first, last].into_iter().chain(has_step.then_some(step)));
        let within = |at: &i64| if step > 0 { *at <= last } else { *at >= last };
        (0..).map(|count| first + count * step).take_while(within).collect()
    }

    /// The offset and size of a part, of type `ty`, of an element of `whole` bytes.
    fn part(&mut self, part: Part, ty: Type, whole: i64) -> (i64, i64) {
        let size = ty.size();
        match part {
            Part::Real => (0, size),
            Part::Imaginary => (size, size),
            Part::Substring => {
                let length = whole / size;
                let first = self.pick(1, length.max(1));
                let last = match length == 0 || self.is_empty() {
                    true => self.pick(first - 3, first - 1),
                    false => self.pick(first, length),
                };
                ((first - 1) * size, (last - first + 1).max(0) * size)
            }
            Part::Component(component) => {
                let skipped = component.bounds.map_or(0, |(low, high)| self.pick(low, high) - low);
                let length = if ty.is(Category::Character) { COMPONENT_LENGTH } else { 1 };
                (component.offset + skipped * size, length * size)
            }
        }
    }
}

fn size(bounds: &[(i64, i64)]) -> i64 {
    bounds.iter().map(|(_, extent)| extent).product()
}
