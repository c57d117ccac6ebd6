! Input into arrays with vector subscripts. Flang's own code misses the elements unless every lower
! bound is 1 and no component has subscripts; the expected output is gfortran's.
program vector_input
  implicit none
  type inner
    integer :: w(2:3, -1:0) = 0, u(2) = 0
  end type
  type item
    integer :: tag = 0
    type(inner) :: parts(5:6)
  end type
  character(60) :: line = '1 2 3 4 5 6 7 8 9 10 11 12'
  character(*), parameter :: numbers = '(*(i0,:,1x))'
  integer :: order(3) = [3, 1, 4], unit, status, six = 6
  integer :: plain(4) = 0, shifted(-1:5) = 0, grid(0:4, 2:6) = 0, cube(2, 0:4, 3) = 0
  integer(8) :: long(2) = [2, 0]
  integer, allocatable :: grown(:)
  complex :: z(0:4) = 0
  character(4) :: names(0:4) = '....'
  type(item) :: items(0:4)

  open (newunit=unit, status='scratch', form='unformatted')
  write (unit) [10, 20, 30, 40, 50, 60]
  rewind (unit)
  read (unit) plain(order), shifted(order)
  print numbers, plain, shifted
  read (line, *) grid(order, 6:2:-3), cube(2, order, 2:3)
  print numbers, grid, cube
  read (line, *, iostat=status) grid(long, order + 1), grid(1:2, [4]), cube(:, long, 1)
  print numbers, status, grid, cube
  allocate (grown(0:5), source=0)
  read (line, *) grown(order), grown(long)
  print numbers, grown
  read (line, *) items(order)%tag, items(order)%parts(six)%w(3, -1), items(long)%parts(5)%u(2)
  print numbers, items
  read (line, *) z(order)%im
  print numbers, int(real(z)), int(aimag(z))
  read (line, *) names(order(:2)), names(order(3:))(2:3)
  print '(*(a))', names
  call fill(grid(2, :), names, items)
  print numbers, grid(2, :), items%tag
  print '(*(a))', names
contains
  subroutine fill(row, texts, things)
    integer :: row(0:)
    character(*) :: texts(0:4)
    type(item) :: things(:)
    read (line, *) row(order), texts(order), things(order)%tag
  end subroutine
end program
