//! A matrix product in blocks, after Goto and van de Geijn, "Anatomy of high-performance matrix
//! multiplication" (2008). Blocks of the operands are copied to where the caches keep them, so any
//! strides will do.
//!
//! A complex product is a real one of twice the height and depth: beside each column of `A` stands
//! that column times `i`.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types};
use cranelift_module::FuncId;
use smallvec::smallvec;

use super::define::{Level, generated};
use super::{Array, Bound, Job, threads};
use crate::clif::control::{counted_loop, either, when};
use crate::clif::heap::free_temporary;
use crate::clif::index::{
    add, all_are, compare, divide, materialize, max, min, multiply, select, subtract,
};
use crate::clif::{Emitter, Index, OWN, define::helper, symbols::call_function};
use crate::descriptor::temporary::allocate_bytes;
use crate::error::Result;
use crate::kernel::convention::Convention;
use crate::kernel::emit::{machine::Shape, product::Tiles};
use crate::kernel::ir::{Element, Kernel, Operand, Operation, Parts, Stage, Store, Stride};

/// The bytes of a block's columns of `B`, and of `A`. That block of `A` fits in a second-level cache.
const DEPTH_BYTES: i64 = 2048;
const HEIGHT_BYTES: i64 = 1536;
/// The columns of a block of `B`, and of `C`. Each is a multiple of any tile's.
const B_COLUMNS: i64 = 1032;
const C_COLUMNS: i64 = 48;
/// A thread takes at least this many columns, since each copies all of `A`, and this many products.
const CHUNK_COLUMNS: i64 = 128;
const CHUNK_PRODUCTS: i64 = 1 << 21;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub base: Index,
    pub strides: [Index; 2],
}

impl Matrix {
    fn from(self, f: &mut Emitter, row: impl Into<Index>, column: impl Into<Index>) -> Self {
        let distances = [multiply(f, row, self.strides[0]), multiply(f, column, self.strides[1])];
        Self { base: distances.into_iter().fold(self.base, |base, it| add(f, base, it)), ..self }
    }

    fn array(self, element: Element, strides: &[Index]) -> Array {
        Array { element, base: self.base, offset: 0, strides: strides.into(), continues: 0 }
    }
}

/// `c = a*b`, where `a` has `m` rows and `k` columns, and `b` has `n` columns. `c` overlaps neither.
pub fn product(
    f: &mut Emitter,
    element: Element,
    matrices: [Matrix; 3],
    [k, m, n]: [Index; 3],
) -> Result<()> {
    // The transposed product serves if that puts more of the three in columns.
    let in_rows = matrices.iter().fold(0.into(), |count: Index, it| {
        let is_in_rows = compare(f, IntCC::Equal, it.strides[1], element.size());
        let vote = select(f, is_in_rows, 1, 0);
        add(f, count, vote)
    });
    let turns = compare(f, IntCC::SignedGreaterThan, in_rows, 1);
    let mut pick = |usual: Index, turned: Index| select(f, turns, turned, usual);
    let [a, b, c] = [(0, 1), (1, 0), (2, 2)].map(|(usual, turned)| {
        let (usual, turned) = (matrices[usual], matrices[turned]);
        Matrix {
            base: pick(usual.base, turned.base),
            strides: [0, 1].map(|it| pick(usual.strides[it], turned.strides[1 - it])),
        }
    });
    let (extents, still) = ([k, pick(m, n), pick(n, m)], Index::from(0));
    let arrays = vec![
        a.array(element, &[a.strides[1], a.strides[0], still]),
        b.array(element, &[b.strides[0], still, b.strides[1]]),
        c.array(element, &[still, c.strides[0], c.strides[1]]),
    ];
    // It has a kernel's geometry, so that the host's threads can cut it as they do those.
    let operands = vec![Operand { element, strides: smallvec![Stride::Any; 3] }; 3];
    let kernel = Kernel { operands, inner: 1, outer: 2, ..Kernel::default() };
    let convention = Convention::new(&kernel, true);
    let bound = Bound { kernel, scalars: Vec::new(), extents: extents[..].into(), arrays };
    let function = driver(f, element, &convention)?;

    let face = multiply(f, k, extents[1]);
    let least = multiply(f, face, CHUNK_COLUMNS);
    let least = max(f, least, CHUNK_PRODUCTS);
    threads::call_or_spread(f, function, &bound, least)
}

fn driver(f: &mut Emitter, element: Element, convention: &Convention) -> Result<FuncId> {
    let Level { vectors, has_fma } = Level::of(f);
    // A further line keeps the columns out of each other's sets of the cache.
    let tiles =
        Tiles { lane: element.lane(), vectors, has_fma, strides: [DEPTH_BYTES + 64, HEIGHT_BYTES] };
    let name =
        format!("fortlift.Matmul.{}.{}.{}", element.lane(), element.parts(), vectors.bytes());
    helper(f, &name, &convention.signature(f.target()), |f, given| {
        let mut word = |number| {
            Index::from(f.ins().load(
                types::I64,
                OWN,
                given[0],
                convention.offset(number).unwrap_or(0),
            ))
        };
        let extents = [0, 1, 2].map(&mut word);
        let matrices = [(3, 7, 6), (4, 9, 11), (5, 13, 14)].map(|(base, down, across)| Matrix {
            base: word(base),
            strides: [word(down), word(across)],
        });
        let own = Convention {
            arguments: vec![Shape::WORD; Tiles::ARGUMENTS],
            results: Vec::new(),
            uses_block: false,
        };
        let inner = generated(
            f,
            &format!("{name}.tiles"),
            &own,
            vectors,
            Default::default(),
            &|machine| tiles.emit(machine),
        )?;
        let has_elements = all_are(f, IntCC::SignedGreaterThan, [(extents[1], 0), (extents[2], 0)]);
        when(f, has_elements, |f| Blocks { element, tiles, inner }.multiply(f, matrices, extents))?;
        Ok(Vec::new())
    })
}

#[derive(Clone, Copy)]
struct Blocks {
    element: Element,
    tiles: Tiles,
    inner: FuncId,
}

impl Blocks {
    fn multiply(
        self,
        f: &mut Emitter,
        [a, b, c]: [Matrix; 3],
        [k, m, n]: [Index; 3],
    ) -> Result<()> {
        let (size, parts) = (self.element.size(), self.element.parts() as i64);
        let (rows, columns) = (self.panel_rows(), self.tiles.columns());
        let [most_deep, most_high] = [DEPTH_BYTES / size, HEIGHT_BYTES / size];
        let [deep, high, wide] = [(k, most_deep), (m, most_high), (n, B_COLUMNS)]
            .map(|(extent, most)| min(f, extent, most));
        let [high, wide] = [add(f, high, rows), add(f, wide, columns)];
        let face = multiply(f, high, deep);
        let sizes = [
            multiply(f, wide, self.tiles.strides[0]),
            (C_COLUMNS * HEIGHT_BYTES).into(),
            multiply(f, face, size * parts),
        ];
        let bytes = sizes.into_iter().fold(64.into(), |sum: Index, it| add(f, sum, it));
        let memory = allocate_bytes(f, bytes, "MATMUL")?;
        let start = f.ins().iadd_imm_u(memory, 63);
        let mut next = Index::from(f.ins().band_imm_s(start, -64));
        let [b_room, c_room, a_room] = sizes.map(|bytes| {
            let end = add(f, next, bytes);
            std::mem::replace(&mut next, end)
        });
        let [b_block, c_block] = [(b_room, 0), (c_room, 1)].map(|(base, it)| Matrix {
            base,
            strides: [size, self.tiles.strides[it]].map(Index::from),
        });

        pieces(f, n, B_COLUMNS, |f, left, width| {
            pieces(f, k, most_deep, |f, front, depth| {
                let source = b.from(f, front, left);
                self.copy(f, b_block, source, [depth, width], false)?;
                let (spare, after) = (spare(f, width, columns), b_block.from(f, 0, width));
                self.clear(f, after, [depth, spare])?;
                pieces(f, m, most_high, |f, top, height| {
                    let source = a.from(f, top, front);
                    self.pack(f, a_room, source, [height, depth])?;
                    pieces(f, width, C_COLUMNS, |f, column, width| {
                        let counts = [
                            tiles_for(f, height, rows),
                            tiles_for(f, width, columns),
                            multiply(f, depth, parts),
                        ];
                        let addresses = [a_room, b_block.from(f, 0, column).base, c_room];
                        let arguments: Vec<Value> = counts
                            .into_iter()
                            .chain(addresses)
                            .map(|it| materialize(f, it))
                            .collect();
                        call_function(f, self.inner, &arguments);
                        let (column, is_first) =
                            (add(f, left, column), compare(f, IntCC::Equal, front, 0));
                        let result = c.from(f, top, column);
                        let store = |adds| {
                            move |f: &mut Emitter| {
                                self.copy(f, result, c_block, [height, width], adds)
                            }
                        };
                        either(f, is_first, store(false), store(true))
                    })
                })
            })
        })?;
        free_temporary(f, memory)
    }

    fn panel_rows(self) -> i64 {
        self.tiles.rows() / self.element.parts() as i64
    }

    /// A block of `A`, into its panels.
    fn pack(
        self,
        f: &mut Emitter,
        room: Index,
        block: Matrix,
        [height, depth]: [Index; 2],
    ) -> Result<()> {
        let (rows, size, parts) =
            (self.panel_rows(), self.element.size(), self.element.parts() as i64);
        pieces(f, height, rows, |f, top, height| {
            let distance = multiply(f, top, depth);
            let distance = multiply(f, distance, size * parts);
            let panel = Matrix {
                base: add(f, room, distance),
                strides: [size, rows * size].map(Index::from),
            };
            let (is_short, columns) =
                (compare(f, IntCC::SignedLessThan, height, rows), multiply(f, depth, parts));
            when(f, is_short, |f| self.clear(f, panel, [rows.into(), columns]))?;
            let (source, mut job) = (block.from(f, top, 0), Job::new([height, depth]));
            let own = job.load(source.array(self.element, &source.strides));
            let turned = own
                .get(1)
                .map(|imaginary| smallvec![job.graph.unary(Operation::Negate, *imaginary), own[0]]);
            let stores = (0..).zip([own].into_iter().chain(turned)).map(
                |(column, parts_there): (i64, Parts)| {
                    let strides = [size, parts * rows * size].map(Index::from);
                    (panel.from(f, 0, column).array(self.element, &strides), parts_there)
                },
            );
            let stores = Vec::from_iter(stores);
            run(f, job, stores)
        })
    }

    fn copy(
        self,
        f: &mut Emitter,
        to: Matrix,
        from: Matrix,
        extents: [Index; 2],
        adds: bool,
    ) -> Result<()> {
        let (mut job, to) = (Job::new(extents), to.array(self.element, &to.strides));
        let mut parts = job.load(from.array(self.element, &from.strides));
        if adds {
            let before = job.load(to.clone());
            parts = before
                .iter()
                .zip(parts)
                .map(|(a, b)| job.graph.binary(Operation::Add, *a, b))
                .collect();
        }
        run(f, job, vec![(to, parts)])
    }

    /// What fills up a tile is multiplied too, so it must not be subnormal, which is slow.
    fn clear(self, f: &mut Emitter, matrix: Matrix, extents: [Index; 2]) -> Result<()> {
        let mut job = Job::new(extents);
        let zero = job.graph.constant(self.element.lane(), 0);
        run(
            f,
            job,
            vec![(
                matrix.array(self.element, &matrix.strides),
                smallvec![zero; self.element.parts()],
            )],
        )
    }
}

fn run(f: &mut Emitter, mut job: Job, stores: Vec<(Array, Parts)>) -> Result<()> {
    let stores = stores.into_iter().map(|(array, parts)| Store {
        operand: job.operand(array),
        parts,
        mask: None,
    });
    let stage = Stage { stores: stores.collect(), ..Stage::default() };
    job.run(f, "Matmul", vec![stage], None).map(drop)
}

fn tiles_for(f: &mut Emitter, extent: Index, tile: i64) -> Index {
    let last = add(f, extent, tile - 1);
    divide(f, last, tile)
}

/// How much of the last tile is beyond the extent.
fn spare(f: &mut Emitter, extent: Index, tile: i64) -> Index {
    let count = tiles_for(f, extent, tile);
    let whole = multiply(f, count, tile);
    subtract(f, whole, extent)
}

/// `body` gets each piece's start and length. There is at least one.
fn pieces(
    f: &mut Emitter,
    extent: Index,
    most: i64,
    body: impl FnOnce(&mut Emitter, Index, Index) -> Result<()>,
) -> Result<()> {
    let count = tiles_for(f, extent, most);
    let count = max(f, count, 1);
    let each = |f: &mut Emitter, number, _: &[Value]| {
        let start = multiply(f, number, most);
        let left = subtract(f, extent, start);
        let length = min(f, left, most);
        body(f, start, length).map(|()| Vec::new())
    };
    counted_loop(f, count, &[], each).map(drop)
}
