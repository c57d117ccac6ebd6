! Type-bound calls and SELECT TYPE.
module counters
  implicit none
  type :: counter
    integer :: n = 0
  contains
    procedure :: add => add_one
  end type
  type, extends(counter) :: doubler
  contains
    procedure :: add => add_two
  end type
  type :: slot
    class(counter), allocatable :: item
  end type
contains
  subroutine add_one(self)
    class(counter), intent(inout) :: self
    self%n = self%n + 1
  end subroutine
  subroutine add_two(self)
    class(doubler), intent(inout) :: self
    self%n = self%n + 2
  end subroutine
end module

program dispatch
  use counters
  implicit none
  type(slot) :: slots(0:1)
  integer :: i
  slots(0)%item = counter()
  slots(1)%item = doubler()
  do i = 1, 20000000
    call slots(mod(i, 2))%item%add()
    select type (item => slots(mod(i/3, 2))%item)
    type is (doubler)
      item%n = item%n - 1
    end select
  end do
  print *, slots(0)%item%n, slots(1)%item%n
end program
