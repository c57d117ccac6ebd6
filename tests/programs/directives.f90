! OpenMP's and OpenACC's directives are comments, and Flang's own are hints.
program directives
  integer :: total, i, v(8)
  total = 0
  !$ total = 100
  !$omp parallel do reduction(+:total)
  do i = 1, 8
    total = total + i
  end do
  !$acc parallel loop
  do i = 1, 8
    v(i) = i
  end do
  !dir$ unroll 2
  do i = 1, 8
    !dir$ noinline
    total = total + twice(v(i))
  end do
  !dir$ vector always
  do i = 1, 8
    if (v(i) > 6) exit
    !dir$ forceinline
    total = total + twice(i)
  end do
  !dir$ ivdep
  do i = 1, 8
    !dir$ prefetch v(i)
    v(i) = twice(v(i))
  end do
  !dir$ novector
  do concurrent (i = 1:8)
    v(i) = v(i) + 1
  end do
  print *, total, v
contains
  integer function twice(n)
    !dir$ inlinealways twice
    !$omp declare simd
    twice = 2*n
  end function
end program
