program sections
  implicit none
  type base
    integer :: i = 1
    character(2) :: c(3) = 'ab'
    complex :: z(2) = (1, 2)
  end type
  type, extends(base) :: wider
    real(8) :: d = 4
  end type
  type(wider), target :: store(6)
  class(base), pointer :: p(:), grid(:, :)
  class(*), pointer :: anything(:)
  integer :: n = 2
  store%i = [1, 2, 3, 4, 5, 6]
  p => store(::2)
  grid(1:2, 1:3) => store
  call add(p, 3)
  call add(grid(1, :))
  print *, grid(2, :)%i, grid(:, 2)%c(n)(2:2), store%z(n)%im, storage_size(pack(p, p%i > 4))
  call parents(p)
  anything => p
  select type (anything)
  class is (base); print *, anything([3, 1])%i
  end select
contains
  elemental subroutine add(x, k)
    class(base), intent(inout) :: x
    integer, optional, intent(in) :: k
    if (present(k)) x%i = x%i + k
  end subroutine
  subroutine parents(x)
    type(base) :: x(..)
    select rank (x)
    rank (1); print *, x%i, storage_size(x)
    end select
  end subroutine
end program
