program derived
  use iso_c_binding
  implicit none
  type inner
    integer(1) :: flag = 1
    real(8), allocatable :: values(:)
  end type
  type outer
    character(:), allocatable :: name
    type(inner) :: parts(2)
    type(outer), allocatable :: next
  end type
  type sized(k)
    integer, kind :: k
    integer(k) :: n = k
    integer, allocatable :: rest(:)
  end type
  type nothing
  end type
  type(outer) :: a, b
  type(sized(8)) :: long
  type(nothing) :: none(2)
  a%name = 'first'
  a%parts(2)%values = [1d0, 2d0]
  allocate (a%next)
  a%next%name = 'second'
  b = a
  a%parts(2)%values = 0
  none(1) = none(2)
  print *, b%name, b%parts(2)%values, b%next%name, b%parts%flag, long%n, storage_size(a), size(none)
  b%parts(1) = made(3)
  call by_value(b%parts(1))
  print *, b%parts(1)%flag, b%parts(1)%values
contains
  type(inner) function made(n)
    integer :: n
    made = inner(n, spread(1d0*n, 1, n))
  end function
  subroutine by_value(x)
    type(inner), value :: x
    x%flag = 0
  end subroutine
end program
