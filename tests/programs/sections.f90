program sections
  implicit none
  type point
    integer :: id
    real :: at(-1:1)
    character(3) :: tag
  end type
  integer :: grid(2:5, -1:3), i, order(3) = [4, 2, 5]
  type(point) :: points(0:3)
  grid = reshape([(i, i=1, 20)], shape(grid))
  points = [(point(i, [i, 2*i, 3*i], 'p'//achar(48 + i)//'.'), i=1, 4)]
  print *, grid(3, :), grid(5:2:-2, 0:3:3), grid(order, 1), size(grid(4:3, :))
  print *, points%id, points(3:0:-2)%at(0), points%tag(2:2), points(1)%at(0:)
  call inner(grid(::2, 1:), points(1:))
  grid(3:5, 0) = grid(2:4, 0)
  print *, grid(:, 0)
contains
  subroutine inner(a, p)
    integer :: a(0:, 5:)
    type(point) :: p(2:)
    print *, lbound(a), ubound(a), a(1, 6), a(:, 7), a(1, ::2), is_contiguous(a)
    print *, p%at(1), p(3:)%tag(:2), p(4)%id
    a(0, :) = -1
  end subroutine
end program
