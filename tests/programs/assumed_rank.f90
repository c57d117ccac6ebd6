program ranks
  implicit none
  integer :: grid(2:3, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  integer, allocatable :: heap(:, :)
  call describe(7)
  call describe(grid(2, :))
  call describe(grid)
  call assumed_size(grid)
  call grow(heap)
  print *, lbound(heap), heap
  call packed(grid(:, ::2))
contains
  subroutine describe(x)
    integer :: x(..)
    integer :: d
    print *, rank(x), lbound(x), is_contiguous(x), (size(x, d), d=1, rank(x))
    select rank (x)
    rank (0); print *, 'scalar', x
    rank (1); print *, 'vector', x
    rank (*); print *, 'assumed size', x(4)
    rank default; print *, 'other', shape(x)
    end select
  end subroutine
  subroutine assumed_size(x)
    integer :: x(2, *)
    call describe(x)
  end subroutine
  subroutine grow(x)
    integer, allocatable :: x(..)
    select rank (x)
    rank (2); allocate (x(0:1, 4:4), source=8)
    end select
    print *, allocated(x), lbound(x), ubound(x)
    call describe(x)
  end subroutine
  subroutine packed(x)
    class(*), contiguous :: x(..)
    print *, is_contiguous(x), size(x), storage_size(x)
  end subroutine
end program
