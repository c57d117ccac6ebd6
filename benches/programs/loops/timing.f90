! Times the procedures of `statements.f90` and `nests.f90`. They are in files of their own, and are
! called through a pointer, so that no compiler sees their sizes or can drop a call.
module timing
  implicit none
  type workspace
    integer :: n, m
    real(8), allocatable :: a(:), b(:), c(:), d(:), p(:, :), q(:, :), r(:, :)
    real, allocatable :: x(:), y(:)
    integer, allocatable :: k(:)
    complex(8), allocatable :: z(:), w(:)
    real(8) :: s
  end type
  abstract interface
    subroutine work(it)
      import workspace
      type(workspace), intent(inout) :: it
    end subroutine
  end interface
contains
  ! Prints the least nanoseconds for a call, and a sum of what one call leaves.
  subroutine measure(name, code)
    character(*), intent(in) :: name
    procedure(work) :: code
    type(workspace) :: it
    integer(8) :: start, finish, rate
    integer :: calls, round, i
    real(8) :: best, check
    call prepare(it)
    call code(it)
    check = it%s + sum(it%a) + sum(it%b) + sum(it%r) + sum(it%p) + sum(real(it%y, 8)) + sum(it%z%re)
    calls = 1
    best = huge(best)
    round = 0
    do while (round < 7)
      call prepare(it)
      call system_clock(start, rate)
      do i = 1, calls
        call code(it)
      end do
      call system_clock(finish)
      if (finish - start < rate/500) then
        calls = 2*calls
      else
        best = min(best, 1d9*(finish - start)/rate/calls)
        round = round + 1
      end if
    end do
    print '(a, "|", f0.1, "|", es22.14)', name, best, check
  end subroutine

  subroutine prepare(it)
    type(workspace), intent(out) :: it
    integer :: i
    it%n = 4000 + command_argument_count()
    it%m = 100 + command_argument_count()
    it%a = [(mod(i*37, 101)/101d0 + 0.5d0, i = 1, it%n)]
    it%b = [(mod(i*53, 103)/103d0 - 0.5d0, i = 1, it%n)]
    it%c = [(mod(i*71, 107)/107d0 + 0.1d0, i = 1, it%n)]
    it%d = it%a + it%c
    it%x = real(it%a)
    it%y = real(it%b)
    it%k = [(mod(i*997, it%n) + 1, i = 1, it%n)]
    it%z = cmplx(it%a, it%b, 8)
    it%w = cmplx(it%c, it%b, 8)
    it%p = reshape([(mod(i*29, 109)/109d0, i = 1, it%m**2)], [it%m, it%m])
    it%q = 1 - it%p/2
    it%r = it%p/3
    it%s = 0.25d0
  end subroutine
end module
