// complex(16) :: p0(n(1):n(2)); show(p0); p1 => p0(n(3):n(4):n(5))%im; show(p1)
!whole = !fir.box<!fir.array<?xcomplex<f128>>>
!parts = !fir.box<!fir.ptr<!fir.array<?xf128>>>

func.func @c0_(%p0: !fir.ref<!fir.array<?xcomplex<f128>>>, %n: !fir.ref<!fir.array<5xindex>>,
               %s1: (!whole) -> (), %s2: (!parts) -> ()) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %imaginary = arith.constant 1 : i32
  %numbers = fir.load %n : !fir.ref<!fir.array<5xindex>>
  %lower = fir.extract_value %numbers, [0 : index] : (!fir.array<5xindex>) -> index
  %upper = fir.extract_value %numbers, [1 : index] : (!fir.array<5xindex>) -> index
  %first = fir.extract_value %numbers, [2 : index] : (!fir.array<5xindex>) -> index
  %last = fir.extract_value %numbers, [3 : index] : (!fir.array<5xindex>) -> index
  %step = fir.extract_value %numbers, [4 : index] : (!fir.array<5xindex>) -> index
  %distance = arith.subi %upper, %lower : index
  %count = arith.addi %distance, %one : index
  %extent = arith.maxsi %count, %zero : index
  %shape = fir.shape_shift %lower, %extent : (index, index) -> !fir.shapeshift<1>
  %whole = fir.embox %p0(%shape) : (!fir.ref<!fir.array<?xcomplex<f128>>>, !fir.shapeshift<1>) -> !whole
  fir.call %s1(%whole) : (!whole) -> ()
  %slice = fir.slice %first, %last, %step path %imaginary : (index, index, index, i32) -> !fir.slice<1>
  %parts = fir.embox %p0(%shape) [%slice]
    : (!fir.ref<!fir.array<?xcomplex<f128>>>, !fir.shapeshift<1>, !fir.slice<1>) -> !parts
  fir.call %s2(%parts) : (!parts) -> ()
  return
}
