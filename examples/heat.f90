! Relaxes a heated plate with array sections: `fortlift run -O examples/heat.f90 -- 200`.
program heat
  implicit none
  real(8), allocatable :: plate(:, :), next(:, :)
  real(8) :: change
  character(12) :: argument
  integer :: n, step

  n = 24
  if (command_argument_count() > 0) then
    call get_command_argument(1, argument)
    read (argument, *) n
  end if

  allocate (plate(0:n + 1, 0:n + 1), source=0d0)
  plate(0, :) = 100
  do step = 1, 2000
    next = (plate(:n - 1, 1:n) + plate(2:, 1:n) + plate(1:n, :n - 1) + plate(1:n, 2:))/4
    change = maxval(abs(next - plate(1:n, 1:n)))
    plate(1:n, 1:n) = next
    if (change < 1d-4) exit
  end do
  print '("after ", i0, " steps the mean is ", f0.4)', min(step, 2000), sum(next)/size(next)
end program
