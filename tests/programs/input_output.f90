module money
  type amount
    integer :: cents
  contains
    procedure :: show
    generic :: write (formatted) => show
  end type
  type plain
    integer :: n
  end type
  interface write (formatted)
    module procedure show_plain
  end interface
contains
  subroutine show(self, unit, iotype, widths, iostat, iomsg)
    class(amount), intent(in) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, '(a,1x,f0.2,*(i3))', iostat=iostat) iotype, self%cents/100.0, widths
  end subroutine
  subroutine show_plain(self, unit, iotype, widths, iostat, iomsg)
    class(plain), intent(in) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, '("plain",i3)', iostat=iostat) self%n
  end subroutine
end module

program input_output
  use money
  implicit none
  integer :: unit, i, status, v(4) = 0
  real :: x = 0
  character(40) :: line
  logical :: opened
  namelist /group/ v, x
  line = '&group v(2:3)=5,6 x=1.5 /'
  read (line, nml=group)
  write (*, nml=group)
  open (newunit=unit, status='scratch', form='unformatted')
  write (unit) v, x
  rewind (unit)
  read (unit) v(4:1:-1)
  read (unit, end=10) x
  print *, 'not at the end'
10 inquire (unit, opened=opened, form=line)
  close (unit)
  print 20, v, opened, trim(line)
20 format(4i3, l2, 1x, a)
  line = '1 2 x 4'
  read (line, *, iostat=status) (v(i), i=1, 4)
  print *, status > 0, v(:2)
  print '(dt"cash"(1,2))', amount(1234)
  print *, plain(5)
end program
