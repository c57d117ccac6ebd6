//! Data for a [`Spec`], and its bytes.

use fastrand::Rng;
use fortlift::{Category, ElementType};

use super::spec::{Given, Name, Spec};

/// An element of any type: an integer or logical value, or else a real and an imaginary part.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Number(pub i128, pub f64, pub f64);

pub fn is_floating(ty: ElementType) -> bool {
    matches!(ty.category(), Category::Real | Category::Complex)
}

pub fn size(ty: ElementType) -> usize {
    usize::from(ty.kind()) << usize::from(ty.category() == Category::Complex)
}

impl Number {
    pub fn real(x: f64) -> Self {
        Self(0, x, 0.0)
    }

    pub fn whole(n: i128) -> Self {
        Self(n, 0.0, 0.0)
    }

    /// Cut to the type's width.
    pub fn wrapped(n: i128, ty: ElementType) -> Self {
        let unused = 128 - 8 * u32::from(ty.kind());
        Self::whole(match ty.category() {
            Category::Unsigned => ((n as u128) << unused >> unused) as i128,
            _ => n << unused >> unused,
        })
    }

    fn write(self, ty: ElementType, big_endian: bool, to: &mut [u8]) {
        let kind = usize::from(ty.kind());
        for (part, to) in [self.1, self.2].into_iter().zip(to[..size(ty)].chunks_mut(kind)) {
            let bits = match (is_floating(ty), kind) {
                (false, _) => self.0,
                (true, 4) => (part as f32).to_bits().into(),
                (true, _) => part.to_bits().into(),
            };
            to.copy_from_slice(&bits.to_le_bytes()[..kind]);
            if big_endian {
                to.reverse();
            }
        }
    }

    pub fn read(ty: ElementType, big_endian: bool, from: &[u8]) -> Self {
        let mut parts = from[..size(ty)].chunks(ty.kind().into()).map(|part| {
            let mut bytes = [0; 16];
            bytes[..part.len()].copy_from_slice(part);
            if big_endian {
                bytes[..part.len()].reverse();
            }
            i128::from_le_bytes(bytes)
        });
        let (first, second) = (parts.next().unwrap(), parts.next().unwrap_or(0));
        match (is_floating(ty), ty.kind()) {
            (false, _) => Self::wrapped(first, ty),
            (true, 4) => {
                Self(0, f32::from_bits(first as u32).into(), f32::from_bits(second as u32).into())
            }
            (true, _) => Self(0, f64::from_bits(first as u64), f64::from_bits(second as u64)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Array {
    pub ty: ElementType,
    pub shape: Vec<usize>,
    /// In elements.
    pub strides: Vec<isize>,
    /// In array element order.
    pub elements: Vec<Number>,
}

impl Array {
    pub fn new(ty: ElementType, shape: &[usize], element: impl FnMut() -> Number) -> Self {
        let elements = std::iter::repeat_with(element).take(shape.iter().product()).collect();
        Self { ty, shape: shape.to_vec(), strides: vec![1; shape.len()], elements }
            .laid_out(false, |_| (1, 0))
    }

    /// `gaps` gives each dimension a step, and padding after it.
    fn laid_out(mut self, row_major: bool, mut gaps: impl FnMut(usize) -> (isize, isize)) -> Self {
        let (rank, mut span) = (self.shape.len(), 1);
        for turn in 0..rank {
            let (dimension, (step, padding)) =
                (if row_major { rank - 1 - turn } else { turn }, gaps(turn));
            self.strides[dimension] = span * step;
            span *= self.shape[dimension] as isize * step.abs() + padding;
        }
        self
    }

    /// Strided, reversed, padded or row-major, at random.
    pub fn scattered(self, rng: &mut Rng) -> Self {
        let gaps = [(1, 0), (1, 0), (1, 1), (-1, 0), (2, 0), (-3, 1)];
        let row_major = rng.u8(..4) == 0;
        self.laid_out(row_major, |turn| if turn < 3 { gaps[rng.usize(..6)] } else { (1, 0) })
    }

    /// Each element's offset in the least bytes that hold them all.
    pub fn offsets(&self) -> Vec<usize> {
        let mut offsets = vec![0];
        for (extent, stride) in self.shape.iter().zip(&self.strides) {
            let steps = (0..*extent as isize).map(|step| step * stride * size(self.ty) as isize);
            offsets =
                steps.flat_map(|step| offsets.iter().map(move |inner| inner + step)).collect();
        }
        let least = offsets.iter().min().copied().unwrap_or(0);
        offsets.iter().map(|offset| (offset - least) as usize).collect()
    }

    /// Those bytes, with gaps that would spoil any result, and the first element's offset.
    pub fn image(&self, big_endian: bool) -> (Vec<u8>, usize) {
        let offsets = self.offsets();
        let mut bytes = vec![0x7e; offsets.iter().max().map_or(0, |last| last + size(self.ty))];
        for (element, offset) in self.elements.iter().zip(&offsets) {
            element.write(self.ty, big_endian, &mut bytes[*offset..]);
        }
        (bytes, offsets.first().copied().unwrap_or(0))
    }

    /// What `Header::view` reads.
    pub fn header(&self, offset: isize) -> impl Iterator<Item = i64> {
        let dimensions = self.shape.iter().zip(&self.strides);
        let words = dimensions
            .flat_map(|(extent, stride)| [*extent as isize, stride * size(self.ty) as isize]);
        std::iter::once(offset).chain(words).map(|word| word as i64)
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    /// The array, the second operand and the mask.
    pub operands: [Array; 3],
    pub dim: usize,
    pub back: bool,
}

impl Case {
    /// Contiguous operands. Floating sums and products of them are exact in any order.
    pub fn new(spec: &Spec, shape: &[usize], rng: &mut Rng) -> Self {
        // Some cases are nearly uniform, so that a search goes far, or finds nothing.
        let rarity = [1, 1, 8, 100, 1000][rng.usize(..5)];
        let mixed = spec.ty.category() != spec.other.category();
        let operands = spec.operands().map(|(ty, rank)| {
            let (usual, palette) = (sample(spec.name, ty, mixed, rng), rng.u8(..3));
            let few: Vec<_> = (0..3).map(|_| sample(spec.name, ty, mixed, rng)).collect();
            Array::new(ty, &shape[..rank], || match (rng.u32(..rarity), palette) {
                (1.., _) if spec.name != Name::Product || !is_floating(ty) => usual,
                (_, 0) if spec.name != Name::Product => few[rng.usize(..3)],
                _ => sample(spec.name, ty, mixed, rng),
            })
        });
        let dim = if let Given::Constant(dim) = spec.dim { dim } else { rng.usize(1..=spec.rank) };
        let back =
            spec.back == Given::Constant(true) || spec.back == Given::AtRunTime && rng.bool();
        let mut case = Self { operands, dim, back };
        if let [array, value, _] = &mut case.operands
            && spec.name == Name::Findloc
            && spec.ty == spec.other
            && let Some(present) = rng.choice(&array.elements).filter(|_| rarity < 100)
        {
            value.elements[0] = *present;
        }
        case
    }

    /// Any shape and layout that the spec allows.
    pub fn varied(spec: &Spec, rng: &mut Rng) -> Self {
        let long = rng.usize(..spec.rank.min(2));
        let mut extent = |dimension| match (dimension == long, rng.u8(..12)) {
            (_, 0) if spec.rank < 5 => 0,
            (true, _) => rng.usize(1..[200, 80, 40, 20, 9, 9, 9][spec.rank.min(7) - 1]),
            _ => rng.usize(1..=if spec.rank < 4 { 5 } else { 2 }),
        };
        // A count or a position that its kind cannot hold would be reported.
        let fits = |shape: &Vec<usize>| spec.kind > 1 || shape.iter().product::<usize>() <= 127;
        let mut shapes = std::iter::repeat_with(|| (0..spec.rank).map(&mut extent).collect());
        let shape = spec.shape.clone().or_else(|| shapes.find(fits)).unwrap();
        let mut case = Self::new(spec, &shape, rng);
        if spec.shape.is_none() && rng.bool() {
            case.operands = case.operands.map(|array| array.scattered(rng));
        }
        case
    }

    /// What `Spec::emit` reads, given where each operand's first element is, from the header.
    pub fn header(&self, offsets: [isize; 3]) -> Vec<i64> {
        let operands = self.operands.iter().zip(offsets).flat_map(|(array, at)| array.header(at));
        [self.dim as i64, self.back.into()].into_iter().chain(operands).collect()
    }
}

fn sample(name: Name, ty: ElementType, small: bool, rng: &mut Rng) -> Number {
    let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 0.0, -0.0];
    let orders = matches!(name, Name::Maxval | Name::Minval) || name.is_location();
    let mut digit = || f64::from(rng.i8(-9..10));
    let (real, imaginary) = (digit(), digit());
    match (ty.category(), name) {
        // Any value but zero is true, whichever byte it is in.
        (Category::Logical, _) => {
            Number::wrapped(i128::from(rng.bool()) << (8 * rng.u8(..ty.kind())), ty)
        }
        (Category::Real, Name::Product) => {
            Number::real([1.0, 1.0, -1.0, -1.0, 2.0, 0.5][rng.usize(..6)])
        }
        (Category::Complex, Name::Product) => {
            [Number(0, 0.0, 1.0), Number(0, 0.0, -1.0), Number::real(-1.0)][rng.usize(..3)]
        }
        (Category::Real, _) if orders && rng.bool() => Number::real(specials[rng.usize(..7)]),
        (Category::Real, _) => Number::real(real),
        (Category::Complex, _) => Number(0, real, if rng.bool() { imaginary } else { 0.0 }),
        _ if small => Number::whole(real as i128),
        (_, Name::Product) => Number::wrapped(rng.i128(..) | 1, ty),
        (_, Name::Iall) => Number::wrapped(!(1 << rng.u8(..8 * ty.kind())), ty),
        (_, Name::Iany) => Number::wrapped(1 << rng.u8(..8 * ty.kind()), ty),
        _ => {
            let least = 1 << (8 * ty.kind() - 1);
            Number::wrapped([least, !least, -1, 0, rng.i128(..), rng.i128(..)][rng.usize(..6)], ty)
        }
    }
}
