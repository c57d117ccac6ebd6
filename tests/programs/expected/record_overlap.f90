! The right side of an assignment is read before the left is written (F2018 10.2.1.3), however the
! two records overlap. Each check prints T.
program record_overlap
  use iso_c_binding
  implicit none
  type pair
    sequence
    integer :: a, b
  end type
  type nest
    sequence
    type(pair) :: one, two
  end type
  type long
    sequence
    integer :: head, body(5, 8)
    type(pair) :: pairs(3), last
  end type
  type words
    sequence
    character(3) :: first, second
    character :: letter
  end type
  type, bind(c) :: plain
    integer(c_int) :: a, b, c
  end type
  integer :: cells(120), start(120), i
  integer, target :: heap(4)
  character(9) :: text
  type(pair) :: p1, p2, ps1(3), ps2(3)
  type(nest) :: n1, n2
  type(long) :: l1, l2
  type(words) :: w1, w2
  type(plain), pointer :: q1, q2
  equivalence (cells(1), p1, ps1, n1, l1), (cells(2), p2, ps2, n2, l2), (text(1:1), w1), (text(3:3), w2)

  start = [(i, i = 1, 120)]
  cells = start
  p2 = p1; call check(2, 1, 2)
  p1 = p2; call check(1, 2, 2)
  n2 = n1; call check(2, 1, 4)
  n2%one = n1%one; call check(2, 1, 2)
  l2 = l1; call check(2, 1, 49)
  l1 = l2; call check(1, 2, 49)
  l2%pairs(2) = l1%pairs(2); call check(45, 44, 2)
  ps2 = ps1; call check(2, 1, 6)
  ps2(3:1:-1) = ps1(3:1:-1); call check(2, 1, 6)
  forall (i = 1:3) ps2(i) = ps1(i)
  call check(2, 1, 6)
  where (start(:3) > 0) ps2 = ps1
  call check(2, 1, 6)
  ps2([1, 2, 3]) = ps1; call check(2, 1, 6)
  p2 = pair(p1%a, p1%b); call check(2, 1, 2)
  p2 = merge(p1, p2, cells(1) > 0); call check(2, 1, 2)
  ps2 = p1
  print '(7i2)', cells(:7)

  text = 'abcdefghi'
  w2 = w1
  print '(a)', text
  ! Separate statements do take effect in turn.
  text = 'abcdefghi'
  w2%first = w1%first; w2%second = w1%second; w2%letter = w1%letter
  print '(a)', text

  heap = [1, 2, 3, 4]
  call c_f_pointer(c_loc(heap(1)), q1)
  call c_f_pointer(c_loc(heap(2)), q2)
  q2 = q1
  print '(4i2)', heap
contains
  subroutine check(to, from, count)
    integer :: to, from, count
    print '(l1)', all(cells == [start(:to - 1), start(from:from + count - 1), start(to + count:)])
    cells = start
  end subroutine
end program
