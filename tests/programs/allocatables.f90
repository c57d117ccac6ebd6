program allocatables
  implicit none
  integer, allocatable :: a(:), b(:, :), moved(:), scalar
  integer :: status
  character(60) :: message
  allocate (a(-2:2), source=7)
  allocate (b(0, 3), scalar)
  print *, allocated(a), allocated(moved), lbound(a), shape(b)
  a = [a, 1, 2]
  scalar = 4
  call move_alloc(a, moved)
  print *, allocated(a), lbound(moved), moved, scalar
  allocate (moved(3), stat=status, errmsg=message)
  print *, status /= 0, trim(message)
  call refill(moved)
  print *, moved, lbound(moved), squares(4)
contains
  subroutine refill(v)
    integer, allocatable, intent(out) :: v(:)
    print *, allocated(v)
    allocate (v(3:4))
    v = 9
  end subroutine
  function squares(n) result(r)
    integer :: n, i
    integer, allocatable :: r(:)
    r = [(i*i, i=1, n)]
  end function
end program
