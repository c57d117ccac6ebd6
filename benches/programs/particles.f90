! Particles in a cell: deposit the charge, smooth the field, gather it, and push.
module plasma
  implicit none
  integer, parameter :: cells = 256, count = 20000
  real(8), allocatable :: x(:), v(:), charge(:), field(:)
contains
  subroutine deposit()
    integer :: i, cell
    real(8) :: part
    charge = -real(count, 8)/cells
    do i = 1, count
      cell = int(x(i))
      part = x(i) - cell
      charge(cell) = charge(cell) + 1 - part
      charge(cell + 1) = charge(cell + 1) + part
    end do
  end subroutine

  subroutine push(step)
    real(8), intent(in) :: step
    integer :: i, cell
    real(8) :: part
    do i = 1, count
      cell = int(x(i))
      part = x(i) - cell
      v(i) = v(i) + step*((1 - part)*field(cell) + part*field(cell + 1))
    end do
    x = x + step*v
    where (x < 0) x = x + cells
    where (x >= cells) x = x - cells
  end subroutine
end module

program particles
  use plasma
  implicit none
  integer :: i
  allocate (charge(0:cells), field(0:cells))
  x = [(mod(i*7919, count)*(cells/real(count, 8)), i = 1, count)]
  v = [(mod(i, 21)/10d0 - 1, i = 1, count)]
  field = 0
  do i = 1, 1500
    call deposit()
    field(1:cells - 1) = (charge(:cells - 2) - charge(2:))/1000
    call push(0.1d0)
  end do
  print *, sum(v*v), maxval(abs(field))
end program
