! Each way in which compiled Fortran ends a process.
subroutine fail(way) bind(c)
  integer, value :: way
  integer :: a(3, 2), dim, number
  integer, allocatable :: b(:)
  logical, allocatable :: mask(:, :)
  character(8) :: text
  character(:), allocatable :: format
  a = 1
  select case (way)
  case (1)
    stop
  case (2)
    stop 7
  case (3)
    stop '100% done'
  case (4)
    error stop
  case (5)
    error stop 300
  case (6)
    error stop 'no convergence'
  case (7)
    call exit(5)
  case (8)
    call abort()
  case (9)
    dim = way
    b = sum(a, dim)
  case (10)
    allocate(mask(2, 2), source=.true.)
    number = sum(a, mask)
  case (11)
    b = reshape(a, [way])
  case (12)
    text = 'x'
    read (text, *) number
  case (13)
    open (newunit=number, file='/no/such/file', status='old')
  case (14)
    format = '(i1)'
    write (text, format) 1.5
  case (15)
    number = len(repeat('x', 1 - way))
  end select
end

! Fails in the middle of a statement on a scratch file, or else uses that file.
integer function on_unit(way) bind(c)
  integer, value :: way
  character(:), allocatable :: format
  on_unit = 0
  select case (way)
  case (0)
    open (30, status='scratch')
  case (1)
    write (30, *) 1, stops()
  case (2)
    rewind (30)
    write (30, *) 'words'
    rewind (30)
    read (30, *) on_unit
  case (3)
    read (30, *) on_unit
  case (4)
    format = '(i1)'
    write (30, format) 1.5
  case (5)
    write (30, *) writes()
  case (6)
    format = '(i2, ?)'
    write (30, format) 1
  case default
    rewind (30)
    write (30, *) way
    rewind (30)
    read (30, *) on_unit
  end select
contains
  integer function stops()
    stop 1
  end
  integer function writes()
    write (30, *) 2
    writes = 3
  end
end

! Fails to open or close a file that exists, or else reads its number.
integer function on_file(way, path, length) bind(c)
  integer, value :: way, length
  character, intent(in) :: path(length)
  character(length) :: name
  character(:), allocatable :: word
  name = transfer(path, name)
  word = 'nonsense'
  on_file = 0
  select case (way)
  case (1)
    open (31, file=name, status='new')
  case (2)
    open (31, file=name, status='replace', position=word)
  case (3)
    open (31, file=name, access=word)
  case (4)
    open (31, file=name)
    close (31, status=word)
  case default
    open (31, file=name, status='old')
    read (31, *) on_file
    close (31)
  end select
end

subroutine call_back(callback) bind(c)
  interface
    subroutine callback() bind(c)
    end
  end interface
  call callback()
  error stop 'after the callback'
end

subroutine say(number) bind(c)
  integer, value :: number
  print '(i0)', number
  stop
end

subroutine round_up_and_stop() bind(c)
  use ieee_arithmetic
  call ieee_set_rounding_mode(ieee_up)
  stop
end
