module linear
contains
  subroutine solve(way, n)
    integer :: way, n
    call inner
  contains
    subroutine inner
      integer, pointer :: nowhere
      nowhere => null()
      if (way == 1) error stop 3
      if (way == 2) n = 7 / n
      if (way == 3) nowhere = n
      if (way == 4) call descend(n)
      if (way == 5) open (10, file='no/such/file', status='old')
      if (way == 6) call apply(passed)
    end subroutine
    subroutine passed; n = 7 / n; end subroutine
  end subroutine
end module

recursive subroutine descend(n)
  n = n + 1
  call descend(n)
end subroutine

subroutine drive(way) bind(c)
  use linear
  integer, value :: way
  n = 0
  call solve(way, n)
end subroutine

subroutine apply(action)
  external action
  call action
end subroutine
