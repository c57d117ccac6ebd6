! The forms that only Flang has, or that only Flang can be called with.
module flang_forms
  use forms
  implicit none
  integer :: finalized = 0
  type :: base
    integer :: i = 0
  end type
  type, extends(base) :: child
    real(8) :: x = 0
  end type
  type :: resource
    integer :: i = 0
  contains
    final :: release
  end type
contains
  subroutine release(r)
    type(resource) :: r
    finalized = finalized + r%i
  end subroutine

  subroutine polymorphic(one, many, fixed, anything, made)
    class(base) :: one, many(:), fixed(2, 2)
    class(*), intent(in) :: anything
    class(base), allocatable :: made
    call check(same_type_as(one, child()) .and. all(many%i == [1, 3]) .and. fixed(2, 2)%i == 4)
    select type (anything)
    type is (character(*))
      call check(anything == 'word')
    class default
      call check(.false.)
    end select
    made = child(7, 0.5)
  end subroutine
  subroutine drive_polymorphic(p)
    procedure(polymorphic) :: p
    type(child) :: one, many(4)
    class(base), allocatable :: made
    many%i = [1, 2, 3, 4]
    call p(one, many(::2), many, 'word', made)
    call check(same_type_as(made, one) .and. made%i == 7)
  end subroutine

  function polymorphic_result() result(r)
    class(base), allocatable :: r
    r = child(7, 0.5)
  end function
  subroutine drive_polymorphic_result(p)
    procedure(polymorphic_result) :: p
    class(base), allocatable :: r
    r = p()
    call check(same_type_as(r, child()) .and. r%i == 7)
  end subroutine

  subroutine finalizable(r)
    type(resource), allocatable, intent(out) :: r
    call check(.not. allocated(r))
  end subroutine
  subroutine drive_finalizable(p)
    procedure(finalizable) :: p
    type(resource), allocatable :: r
    allocate(r)
    r%i = 5; finalized = 0
    call p(r)
    call check(finalized == 5)
  end subroutine

  subroutine arrays_by_value(a, b, s, t)
    real(8), value :: a(3), b(:)
    character(*), value :: s
    type(wide), value, optional :: t
    call check(all(a == [1, 2, 3]) .and. all(b == [7, 4, 1, -2]) .and. s == 'abc')
    if (present(t)) call check(sum(t%x) == 5)
    a = 0; b = 0; s = ''
  end subroutine
  subroutine drive_arrays_by_value(p)
    procedure(arrays_by_value) :: p
    call p(store(1:3), store(7:-2:-3), abc)
    call p(store(1:3), store(7:-2:-3), abc, wide(1))
    call check(sum(store) == 25 .and. abc == 'abc')
  end subroutine

  integer function classify(anything)
    class(*), intent(in) :: anything
    select type (anything)
    type is (integer(2))
      classify = anything
    type is (character(*))
      classify = len(anything)
    class is (base)
      classify = 100 + anything%i
    class default
      classify = -1
    end select
  end function
end module
