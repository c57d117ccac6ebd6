! Derived types that own memory, are finalized, or have I/O of their own.
module things
  type bag
    integer, allocatable :: items(:)
  contains
    final :: close_bag
  end type
  type point
    integer :: tag(2)
    real(8) :: x
    character(3) :: name
    logical :: seen
  end type
  type money
    integer :: cents
  contains
    procedure :: write_money
    generic :: write(formatted) => write_money
  end type
  interface show
    module procedure show0, show1, show2
  end interface
  integer :: closed = 0
contains
  impure elemental subroutine close_bag(b)
    type(bag), intent(inout) :: b
    closed = closed + 1
  end subroutine

  subroutine write_money(m, unit, kind, widths, status, message)
    class(money), intent(in) :: m
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: kind
    integer, intent(out) :: status
    character(*), intent(inout) :: message
    write(unit, '("$", f0.2)', iostat=status) m%cents / 100.
  end subroutine

  subroutine show0(b)
    type(bag), intent(in) :: b
    print *, closed, b%items
  end subroutine

  subroutine show1(b)
    type(bag), intent(in) :: b(:)
    print *, closed, (b(i)%items, i = 1, size(b))
  end subroutine

  subroutine show2(b)
    type(bag), intent(in) :: b(:, :)
    print *, closed, ((b(i, j)%items, i = 1, size(b, 1)), j = 1, size(b, 2))
  end subroutine

  subroutine spoil(b)
    type(bag), value :: b
    b%items(1) = 0
    b%items = [b%items, 9]
    print *, b%items
  end subroutine

  type(bag) function one()
    allocate(one%items, source=[5, 6])
  end function

  function several()
    type(bag) :: several(2)
    allocate(several(1)%items, source=[7])
    allocate(several(2)%items, source=[8])
  end function

  function any_number()
    type(bag), allocatable :: any_number(:)
    allocate(any_number(1))
    allocate(any_number(1)%items, source=[9])
  end function
end module

program main
  use things
  interface
    subroutine statements(v, m, p, c)
      import
      type(bag) :: v(:), m(:, :)
      type(point) :: p(:)
      type(money) :: c(:)
    end subroutine
  end interface
  type(bag), save :: v(3), m(1, 2)
  type(point) :: p(2) = [point([1, 2], 0.5, 'abc', .true.), point([3, 4], -2, 'de', .false.)]
  v(1)%items = [1]
  v(2)%items = [2, 2]
  v(3)%items = [3, 3, 3]
  m(1, 1)%items = [4]
  m(1, 2)%items = [5]
  call statements(v(3:1:-1), m, p(2:1:-1), [money(150), money(1999)])
  call show(v)
end program
