! Ways to fail, for Flang and gfortran alike. The tests know some of the line numbers.
module cases
  use iso_c_binding
  implicit none
  type item
    integer :: value
  end type
  interface write(formatted)
    module procedure write_item
  end interface
contains
  subroutine ending(way) bind(c)
    integer(c_int), value :: way
    integer :: i, n(2)
    integer, allocatable :: a(:), b(:, :)
    character(9) :: text
    text = 'abc'
    n = [way, -way]
    select case (way)
    case (1); stop
    case (2); stop 7
    case (3); stop '100% done'
    case (4); error stop
    case (5); error stop 300
    case (6); error stop 'no convergence'
    case (7); call exit(5)
    case (8); call abort()
    case (9); read (text, *) i
    case (10); open (newunit=i, file='missing/file', status='old')
    case (11); write (text, '(I1)') 1.5
    case (12); allocate (a(2)); a(way) = 1
    case (13); allocate (a(2)); allocate (a(way))
    case (14); a = [1, 2]; b = reshape(a, n)
    case (15); allocate (b(2**30, 2**(way + 13)))
    case (16); text = ''; read (text, *, err=10) i
    case (17); write (text, '(A)') 'more than nine'
    case (18); rewind (-way)
    case (19); write (-way, *) 1
    end select
10  continue
  end

  ! Errors that the program handles stay its own.
  integer(c_int) function handled() bind(c)
    integer :: i, status
    character(80) :: text, message
    handled = 0
    text = 'abc'
    message = ''
    read (text, *, iostat=status) i
    if (status > 0) handled = handled + 1
    read (text, *, err=10) i
    return
10  text = ''
    read (text, *, end=20) i
    return
20  open (newunit=i, file='missing/file', status='old', iomsg=message, err=30)
    return
30  if (index(message, 'o such file') > 0) handled = handled + 10
  end

  integer function stops()
    stops = 0
    stop 3
  end

  integer function writes(unit)
    integer :: unit
    write (unit, *) 0
    writes = 0
  end

  subroutine write_item(self, unit, kind, sizes, status, message)
    class(item), intent(in) :: self
    integer, intent(in) :: unit, sizes(:)
    character(*), intent(in) :: kind
    integer, intent(out) :: status
    character(*), intent(inout) :: message
    write (unit, *, iostat=status) self%value, stops()
  end

  ! Fails in the middle of a statement, or else writes `way` and reads it back.
  integer(c_int) function on_unit(unit, way) bind(c)
    integer(c_int), value :: unit, way
    integer, pointer, volatile :: nowhere(:)
    integer, volatile :: zero
    zero = 0
    call c_f_pointer(transfer(8_c_intptr_t, c_null_ptr), nowhere, [4])
    select case (way)
    case (0); open (unit, status='scratch')
    case (1); write (unit, *) 1, stops()
    case (2); write (unit, '(I1)') 1.5
    case (3); rewind (unit); write (unit, *) 'x'; rewind (unit); read (unit, *) on_unit
    case (4); rewind (unit); read (unit, '(9/,I1)') on_unit
    case (5); write (unit, *) 1, writes(unit)
    case (6); write (unit, *) nowhere
    case (7); write (unit, *) 1, way / zero
    case (8); write (unit) 1
    case (9); call random_number_at(8_c_intptr_t)
    case (10); write (unit, *) item(1)
    case (11); write (unit, '(I2,DT)') 1, item(1)
    case default
      call random_number_at(0_c_intptr_t)
      rewind (unit); write (unit, *) way; rewind (unit); read (unit, *) on_unit
      return
    end select
    on_unit = 0
  end

  subroutine random_number_at(address)
    integer(c_intptr_t) :: address
    real, pointer :: x(:)
    real, target :: here(4)
    x => here
    if (address /= 0) call c_f_pointer(transfer(address, c_null_ptr), x, [4])
    call random_number(x)
  end

  integer(c_int) function fault(way) bind(c)
    use ieee_exceptions
    integer(c_int), value :: way
    integer, pointer, volatile :: p
    procedure(stops), pointer :: nothing
    integer, volatile :: zero
    real, volatile :: x
    character(:), pointer :: text
    character(64), pointer :: wild
    character(64), target :: here
    zero = 0
    fault = 0
    select case (way)
    case (1); fault = way / zero
    case (2); p => null(); p = 1
    case (3); nothing => null(); fault = nothing()
    case (4); fault = descend(1)
    case (5); fault = descend_allocating(1)
    case (6); fault = descend_writing(1)
    case (7)
      call c_f_pointer(transfer(8_c_intptr_t, c_null_ptr), wild)
      text => wild(1:60 + zero)
      here = text
    case (8); call ieee_set_halting_mode(ieee_divide_by_zero, .true.); x = 0; x = 1 / x
    end select
  end

  recursive integer function descend(depth) result(total)
    integer :: depth
    total = descend(depth + 1) + 1
  end

  recursive integer function descend_allocating(depth) result(total)
    integer :: depth
    integer, allocatable :: a(:)
    allocate (a(1000))
    deallocate (a)
    total = descend_allocating(depth + 1) + 1
  end

  recursive integer function descend_writing(depth) result(total)
    integer :: depth
    character(20) :: text
    write (text, *) depth
    total = descend_writing(depth + 1) + 1
  end

  subroutine call_back(callback) bind(c)
    type(c_funptr), value :: callback
    procedure(), pointer :: it
    call c_f_procpointer(callback, it)
    call it()
  end

  subroutine on_files(way) bind(c)
    integer(c_int), value :: way
    integer :: unit
    select case (way)
    case (1); open (18, file='earlier'); write (18, '(A)') 'earlier'
    case (2)
      open (19, file='numbered'); write (19, '(A)') 'numbered'
      open (newunit=unit, file='new'); write (unit, '(A)') 'new'
      write (17, '(A)') 'implied'
      open (16, status='scratch'); close (16)
      open (18, blank='zero')
      stop
    case (3); open (19, file='later')
    case (4); call execute_command_line('exit 3', wait=.false.)
    end select
  end

  ! The tests leave room for 1024 bytes.
  subroutine overfill(way) bind(c)
    integer(c_int), value :: way
    open (20, file='full', status='replace')
    write (20, '(A)') repeat('x', merge(500000, 2000, way == 1))
    select case (way)
    case (1); write (20, '(A)') repeat('x', 500000)
    case (2); flush (20)
    case (3); call flush(20)
    case (4); close (20)
    case (5); rewind (20)
    case (6); backspace (20)
    case (7); endfile (20)
    case (8); open (20, file='other')
    case (9); stop
    case (10); call flush()
    end select
  end

  subroutine close_unit(unit) bind(c)
    integer(c_int), value :: unit
    integer :: status
    close (unit, iostat=status)
  end

  subroutine contend(way) bind(c)
    integer(c_int), value :: way
    integer :: status, unit
    logical :: is_open
    select case (way)
    case (0); open (30, file='shared', iostat=status)
    case (1); close (30, iostat=status)
    case (2); write (30, *, iostat=status) way
    case (3); inquire (30, opened=is_open)
    case (4); inquire (file='shared', opened=is_open, number=unit)
    case (5); rewind (30, iostat=status); read (30, *, iostat=status) unit
    case (6); flush (30, iostat=status)
    case (7); open (newunit=unit, status='scratch'); write (unit, *) way; close (unit)
    case (8); open (30, file='missing/file', status='old', iostat=status)
    case (9); write (30, *) stops()
    case (10); open (30, iostat=status)
    end select
  end

  ! The second and third ways find the device full.
  subroutine write_and_stop(unit, way) bind(c)
    integer(c_int), value :: unit, way
    character(20) :: name
    write (name, '(A,I0)') 'file', unit
    if (way > 0) name = '/dev/full'
    open (unit, file=name, action='write')
    write (unit, '(A)') 'complete'
    if (way == 1) flush (unit)
    if (way == 2) call flush(unit)
    stop
  end
end

! An object that calls the host back when it is written.
module calling
  use iso_c_binding
  implicit none
  type caller
    type(c_funptr) :: callback
  end type
  interface write(formatted)
    module procedure write_caller
  end interface
contains
  integer function called(self)
    class(caller), intent(in) :: self
    procedure(), pointer :: it
    call c_f_procpointer(self%callback, it)
    call it()
    called = 1
  end

  subroutine write_caller(self, unit, kind, sizes, status, message)
    class(caller), intent(in) :: self
    integer, intent(in) :: unit, sizes(:)
    character(*), intent(in) :: kind
    integer, intent(out) :: status
    character(*), intent(inout) :: message
    write (unit, *, iostat=status) 1, called(self)
  end

  ! Calls back in the middle of a statement.
  subroutine interrupted(unit, way, callback) bind(c)
    use ieee_exceptions
    integer(c_int), value :: unit, way
    type(c_funptr), value :: callback
    type(caller) :: object
    character(40) :: text
    integer :: number
    object%callback = callback
    rewind (unit)
    select case (way)
    case (0); number = called(object)
    case (1); write (unit, *) 1, called(object)
    case (2); write (text, '(2I4)') 1, called(object)
    case (3); write (unit, *) object
    case (4); write (unit, '(I2,DT)') 1, object
    case (5); call ieee_set_halting_mode(ieee_divide_by_zero, .true.); number = called(object)
    case (6); write (unit, *) 1, 2; rewind (unit); read (unit, *) number, text(called(object):)
    end select
  end
end
