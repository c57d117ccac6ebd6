//! The arrays of one run of a statement, in any layout. Some share the destination's memory.

use fastrand::Rng;
use fortlift::{Category, ElementType};

use super::super::harness::{reals, size_of};
use super::statement::{ROW, Sizes, Source, Statement};

/// All is counted in elements.
struct Layout {
    pool: usize,
    first: i64,
    strides: Vec<i64>,
    extents: Vec<i64>,
    span: i64,
}

impl Layout {
    fn new(rng: &mut Rng, pool: usize, extents: Vec<i64>, is_strided: bool) -> Self {
        let mut axes = Vec::from_iter(0..extents.len());
        let style = if is_strided { rng.u8(..6) } else { 0 };
        match style {
            ..3 => {}
            3 => axes.reverse(),
            _ => rng.shuffle(&mut axes),
        }
        let (mut strides, mut step) = (vec![0; extents.len()], 1 + i64::from(style == 5));
        let (mut first, mut span) = (0, 1);
        for axis in axes {
            let (reach, is_odd) = (step * (extents[axis] - 1).max(0), matches!(style, 2 | 4 | 5));
            let is_backward = is_odd && rng.bool();
            strides[axis] = if is_backward { -step } else { step };
            if is_strided && extents[axis] == 1 && rng.bool() {
                strides[axis] = rng.i64(-9..9);
            }
            (first, span) = (first + if is_backward { reach } else { 0 }, span + reach);
            step = step * extents[axis] + i64::from(is_odd && rng.bool());
        }
        let is_empty = i64::from(extents.contains(&0));
        Self { pool, first: first * (1 - is_empty), strides, extents, span: span * (1 - is_empty) }
    }

    /// In array element order.
    fn places(&self) -> Vec<i64> {
        self.extents.iter().zip(&self.strides).fold(
            vec![self.first],
            |earlier, (extent, stride)| {
                (0..*extent)
                    .flat_map(|index| earlier.iter().map(move |it| it + index * stride))
                    .collect()
            },
        )
    }
}

pub struct Pool {
    pub ty: ElementType,
    pub bytes: Vec<u8>,
}

impl Pool {
    fn random(rng: &mut Rng, ty: ElementType, count: i64) -> Self {
        let (kind, mut bytes) = (usize::from(ty.kind()), Vec::new());
        let numbers = Vec::from_iter((-4..5_i8).map(|number| {
            match (ty.category(), kind) {
                (Category::Logical, _) => i128::from(number & 1),
                (Category::Integer, _) => number.into(),
                (_, 4) => f32::from(number).to_bits().into(),
                _ => f64::from(number).to_bits().into(),
            }
            .to_le_bytes()
        }));
        for _ in 0..count as usize * size_of(ty) / kind {
            bytes.extend_from_slice(&numbers[rng.usize(..9)][..kind]);
        }
        Self { ty, bytes }
    }
}

pub struct Memory {
    pub sizes: Sizes,
    /// The destination is in the first.
    pub pools: Vec<Pool>,
    layouts: Vec<Layout>,
    /// What the first pool must become.
    expected: Vec<u8>,
}

impl Memory {
    pub fn random(rng: &mut Rng, statement: &Statement, sizes: Sizes) -> Self {
        let (mut types, mut layouts, common) = (Vec::new(), Vec::new(), rng.fork());
        for (_, node) in statement.in_memory() {
            let Source::Memory { is_strided, overlaps } = node.source else { continue };
            let pool = if overlaps { 0 } else { types.len() };
            types.extend((pool == types.len()).then_some(node.ty));
            let extents = node.shape.iter().map(|it| it.at(sizes)).collect();
            let rng = &mut if rng.u8(..3) > 0 { common.clone() } else { rng.fork() };
            layouts.push(Layout::new(rng, pool, extents, is_strided));
        }
        let shared = Vec::from_iter(layouts.iter_mut().filter(|it| it.pool == 0));
        let slack = if shared.len() > 1 { [0, 1, 3, 40][rng.usize(..4)] } else { 0 };
        let room = shared.iter().map(|it| it.span).max().unwrap() + slack;
        shared.into_iter().for_each(|it| it.first += rng.i64(0..=room - it.span));
        let spans =
            [room].into_iter().chain(layouts.iter().filter(|it| it.pool > 0).map(|it| it.span));
        let pools =
            types.into_iter().zip(spans).map(|(ty, span)| Pool::random(rng, ty, span)).collect();
        Self { sizes, pools, layouts, expected: Vec::new() }
    }

    /// What the Fortran reads.
    pub fn write(&self, input: &mut Vec<u8>) {
        input.extend(self.sizes.iter().flat_map(|it| (*it as i32).to_le_bytes()));
        for layout in &self.layouts {
            let Pool { ty, bytes } = &self.pools[layout.pool];
            let size = size_of(*ty);
            layout
                .places()
                .into_iter()
                .for_each(|it| input.extend_from_slice(&bytes[it as usize * size..][..size]));
        }
    }

    /// Takes what the Fortran wrote.
    pub fn read(&mut self, output: &mut &[u8]) {
        let size = size_of(self.pools[0].ty);
        self.expected = self.pools[0].bytes.clone();
        for place in self.layouts[0].places() {
            self.expected[place as usize * size..][..size]
                .copy_from_slice(output.split_off(..size).unwrap());
        }
    }

    pub fn table_words(&self) -> usize {
        3 + ROW * self.layouts.len()
    }

    /// For pools at those distances from it.
    pub fn table(&self, distances: &[i64]) -> Vec<i64> {
        let rows = self.layouts.iter().flat_map(|it| {
            let (size, mut row) = (size_of(self.pools[it.pool].ty) as i64, [0; ROW]);
            row[0] = distances[it.pool] + it.first * size;
            row[1..].iter_mut().zip(&it.strides).for_each(|(word, stride)| *word = stride * size);
            row
        });
        self.sizes.into_iter().chain(rows).collect()
    }

    /// The sign of a zero depends on the order of a sum, so it does not count.
    pub fn check(&self, ours: &[u8]) -> Result<(), String> {
        let ty = self.pools[0].ty;
        let is_real = matches!(ty.category(), Category::Real | Category::Complex);
        let mut both = ours.chunks(size_of(ty)).zip(self.expected.chunks(size_of(ty))).enumerate();
        let wrong = both.find(|(_, (a, b))| a != b && !(is_real && reals(ty, a) == reals(ty, b)));
        wrong.map_or(Ok(()), |(place, (a, b))| Err(format!("place {place} has {a:x?}, not {b:x?}")))
    }

    pub fn describe(&self) -> String {
        let layouts = self.layouts.iter().map(|it| (it.pool, it.first, &it.strides));
        format!(
            "m, n, k = {:?}; pools, starts and strides {:?}",
            self.sizes,
            Vec::from_iter(layouts)
        )
    }
}
