//! The data, in memory that every contender shares, and each compiler's own descriptor of it.

use std::{fs::File, io, os::fd::AsRawFd, os::fd::FromRawFd, ptr};

use fortlift::{Category, ElementType, Target};

use crate::Outcome;

const PAGE: usize = 4096;
/// Each operand starts nine cache lines further into a page than the one before, so that no load
/// follows a store to the same low 12 bits of an address.
const STAGGER: usize = 576;
const CAPACITY: usize = 1 << 30;

/// How an operand lies in memory, in a case of so many rows and columns.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Scalar,
    Vector,
    /// Every other element.
    Strided,
    /// With one more element at each end.
    PaddedVector,
    Matrix,
    PaddedMatrix,
    RowMajor,
    /// A column-major matrix with the extents exchanged.
    Transposed,
    /// As long as one column.
    Column,
    Row,
    /// As high and as wide as one row is long.
    Square,
    EightColumns,
    /// A vector of places in a vector.
    Subscripts,
}

impl Layout {
    /// Extents and strides, in elements.
    fn dimensions(self, [rows, columns]: [usize; 2]) -> Vec<(usize, usize)> {
        match self {
            Self::Scalar => vec![],
            Self::Vector | Self::Subscripts => vec![(rows * columns, 1)],
            Self::Strided => vec![(rows * columns, 2)],
            Self::PaddedVector => vec![(rows * columns + 2, 1)],
            Self::Matrix => vec![(rows, 1), (columns, rows)],
            Self::PaddedMatrix => vec![(rows + 2, 1), (columns + 2, rows + 2)],
            Self::RowMajor => vec![(rows, columns), (columns, 1)],
            Self::Transposed => vec![(columns, 1), (rows, columns)],
            Self::Column => vec![(rows, 1)],
            Self::Row => vec![(columns, 1)],
            Self::Square => vec![(columns, 1), (columns, columns)],
            Self::EightColumns => vec![(rows, 1), (8, rows)],
        }
    }

    pub fn rank(self) -> usize {
        self.dimensions([1, 1]).len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Flang,
    Gfortran,
}

/// An operand's place in the arena.
#[derive(Clone)]
pub struct Array {
    pub name: char,
    pub ty: ElementType,
    pub offset: usize,
    pub bytes: usize,
    pub dimensions: Vec<(usize, usize)>,
    element_size: usize,
}

impl Array {
    /// The same memory, with a matrix in rows.
    pub fn in_rows(&self) -> Self {
        let dimensions = match self.dimensions[..] {
            [(rows, _), (columns, _)] => vec![(rows, columns), (columns, 1)],
            _ => self.dimensions.clone(),
        };
        Self { dimensions, ..self.clone() }
    }
}

/// A file in memory, which the Python process maps too.
pub struct Arena {
    pub file: File,
    pub bytes: &'static mut [u8],
}

impl Arena {
    pub fn new() -> Outcome<Self> {
        // SAFETY: the name ends with a zero.
        let file = match unsafe { libc::memfd_create(c"arrays".as_ptr(), 0) } {
            -1 => return Err(io::Error::last_os_error().into()),
            // SAFETY: the descriptor is new.
            number => unsafe { File::from_raw_fd(number) },
        };
        file.set_len(CAPACITY as u64)?;
        let (access, number) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the system chooses the address.
        match unsafe { libc::mmap(ptr::null_mut(), CAPACITY, access, libc::MAP_SHARED, number, 0) }
        {
            libc::MAP_FAILED => Err(io::Error::last_os_error().into()),
            base => {
                // SAFETY: it is never unmapped, and Python writes only while this process waits.
                let bytes = unsafe { std::slice::from_raw_parts_mut(base.cast(), CAPACITY) };
                Ok(Self { file, bytes })
            }
        }
    }

    /// Places the operands after the descriptors' page. It fills them with reals between -1 and 1,
    /// integers from 0 to 99, or as many true values as false, in no order.
    pub fn fill(
        &mut self,
        operands: impl Iterator<Item = (char, ElementType, Layout)>,
        shape: [usize; 2],
    ) -> Outcome<Vec<Array>> {
        let (mut arrays, mut end) = (Vec::new(), PAGE);
        for (place, (name, ty, layout)) in operands.enumerate() {
            let element_size = ty.size(&Target::host()?).ok_or("the type has no size")? as usize;
            let dimensions = layout.dimensions(shape);
            let span = dimensions.iter().map(|(extent, stride)| extent * stride).max();
            let offset = end.next_multiple_of(PAGE) + place * STAGGER;
            let bytes = span.unwrap_or(1) * element_size;
            end = offset + bytes;
            let mut rng = fastrand::Rng::with_seed(place as u64);
            for part in self.bytes[offset..end].chunks_mut(ty.kind().into()) {
                match (ty.category(), ty.kind()) {
                    _ if layout == Layout::Subscripts => {
                        part.copy_from_slice(&rng.u32(1..=(bytes / 4) as u32).to_ne_bytes())
                    }
                    (Category::Integer, _) => part.copy_from_slice(&rng.u32(..100).to_ne_bytes()),
                    (Category::Logical, _) => part.copy_from_slice(&rng.u32(..2).to_ne_bytes()),
                    (_, 4) => part.copy_from_slice(&(2.0 * rng.f32() - 1.0).to_ne_bytes()),
                    _ => part.copy_from_slice(&(2.0 * rng.f64() - 1.0).to_ne_bytes()),
                }
            }
            arrays.push(Array { name, ty, offset, bytes, dimensions, element_size });
        }
        Ok(arrays)
    }

    pub fn of(&mut self, array: &Array) -> &mut [u8] {
        &mut self.bytes[array.offset..][..array.bytes]
    }

    /// A scalar's address or an array's descriptor, for each operand. Every contender's descriptors
    /// are written to the same place, late in the first page, where no short operand aliases them.
    pub fn arguments(&mut self, arrays: &[Array], dialect: Dialect) -> [usize; 4] {
        let (base, mut arguments) = (self.bytes.as_mut_ptr().expose_provenance(), [0; 4]);
        for (place, array) in arrays.iter().enumerate() {
            let offset = 3 * PAGE / 4 + 128 * place;
            let words = descriptor(dialect, base + array.offset, array);
            for (to, word) in self.bytes[offset..].chunks_mut(8).zip(words) {
                to.copy_from_slice(&word.to_ne_bytes());
            }
            arguments[place] =
                base + if array.dimensions.is_empty() { array.offset } else { offset };
        }
        arguments
    }

    /// Moves that many bytes as fast as plain code can: copies those that are written, and reads
    /// the rest.
    pub fn stream(&mut self, read: usize, written: usize) -> u64 {
        let (to, from) = self.bytes[PAGE..].split_at_mut(written.next_multiple_of(PAGE) + STAGGER);
        to[..written].copy_from_slice(&from[..written]);
        let rest = from[written..read.max(written)].as_chunks().0;
        #[inline(always)]
        fn combine(words: &[[u8; 8]]) -> u64 {
            words.iter().fold(0, |all, word| all | u64::from_ne_bytes(*word))
        }
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn wide(words: &[[u8; 8]]) -> u64 {
                combine(words)
            }
            // SAFETY: the processor has the feature.
            return unsafe { wide(rest) };
        }
        combine(rest)
    }
}

/// The numbers in those bytes, whatever their type.
pub fn numbers(bytes: &[u8], ty: ElementType) -> Vec<f64> {
    let words = bytes.as_chunks().0.iter();
    match (ty.category(), ty.kind()) {
        (Category::Integer | Category::Logical, _) => {
            words.map(|word| i32::from_ne_bytes(*word).into()).collect()
        }
        (_, 4) => words.map(|word| f32::from_ne_bytes(*word).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|word| f64::from_ne_bytes(*word)).collect(),
    }
}

/// The words of a descriptor on a little-endian 64-bit machine.
fn descriptor(dialect: Dialect, base: usize, array: &Array) -> Vec<i64> {
    let [base, bytes, rank] = [base, array.element_size, array.dimensions.len()].map(|n| n as i64);
    let (flang_code, gfortran_code): (i64, i64) = match (array.ty.category(), array.ty.kind()) {
        (Category::Integer, _) => (9, 1),
        (Category::Logical, _) => (14, 2),
        (Category::Complex, _) => (35, 4),
        (_, kind) => (if kind == 4 { 27 } else { 28 }, 3),
    };
    let mut words = match dialect {
        Dialect::Flang => vec![base, bytes, 20240719 | rank << 32 | flang_code << 40],
        Dialect::Gfortran => vec![base, 0, bytes, rank << 32 | gfortran_code << 40, bytes],
    };
    for &(extent, stride) in &array.dimensions {
        let (extent, stride) = (extent as i64, stride as i64);
        if dialect == Dialect::Flang {
            words.extend([1, extent, stride * bytes]);
        } else {
            words.extend([stride, 1, extent]);
            words[1] -= stride;
        }
    }
    words
}
