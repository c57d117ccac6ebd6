module resources
  implicit none
  type handle
    integer :: id = 0
  contains
    final :: close_one, close_many
  end type
  type, extends(handle) :: owner
    type(handle) :: part
  end type
contains
  subroutine close_one(h)
    type(handle), intent(inout) :: h
    print *, 'closing', h%id
  end subroutine
  subroutine close_many(h)
    type(handle), intent(inout) :: h(:)
    print *, 'closing all of', h%id
  end subroutine
  subroutine reset(h)
    class(handle), intent(out) :: h
  end subroutine
end module

program finalisation
  use resources
  class(handle), allocatable :: any
  block
    type(handle) :: several(2)
    type(owner) :: one
    several%id = [1, 2]
    one%id = 3
    one%part%id = 4
  end block
  allocate (any, source=owner(5, handle(6)))
  call reset(any)
  deallocate (any)
end program
