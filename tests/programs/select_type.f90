program guards
  implicit none
  type base
    integer :: a = 1
  end type
  type, extends(base) :: middle
    integer :: b = 2
  end type
  type, extends(middle) :: leaf
    real(8) :: c = 3
  end type
  class(base), allocatable :: items(:)
  class(*), allocatable :: anything(:)
  call name(1); call name(2_8); call name(1.5); call name('text'); call name((1d0, 2d0))
  call name(.true.); call name(base()); call name(middle()); call name(leaf())
  allocate (leaf :: items(0:3))
  items%a = [1, 2, 3, 4]
  call parents(items(::2))
  call name(items(2))
  anything = reshape(items, [2])
  call name(anything(1))
  call name(merge(items(1), items(2), items(0)%a > 1))
  anything = ['ab', 'cd', 'ef']
  call name(anything(2))
  select type (part => anything(2:))
  type is (character(*)); print *, part, len(part)
  end select
  print *, same_type_as(items, leaf()), extends_type_of(items, middle()), storage_size(items)
contains
  subroutine name(x)
    class(*), intent(in) :: x
    select type (x)
    class is (base); print *, 'some base', x%a
    class default; print *, 'unknown'
    class is (middle); print *, 'some middle', x%b
    type is (middle); print *, 'just middle'
    type is (integer); print *, 'integer', x
    type is (integer(8)); print *, 'long', x
    type is (complex(8)); print *, 'complex', x
    type is (logical); print *, 'logical', x
    type is (character(*)); print *, 'character ', x, len(x)
    end select
  end subroutine
  subroutine parents(x)
    class(base) :: x(:)
    call plain(x)
    select type (x)
    type is (leaf); print *, x%c, x%middle, x(2)%base
    end select
  end subroutine
  subroutine plain(x)
    type(base) :: x(:)
    print *, x, storage_size(x)
  end subroutine
end program
