! Fits parameters to data by the Levenberg-Marquardt method, with a Jacobian from differences.
module fitting
  implicit none
  private
  public :: fit
  abstract interface
    subroutine model(parameters, residuals)
      real(8), intent(in) :: parameters(:)
      real(8), intent(out) :: residuals(:)
    end subroutine
  end interface
contains
  ! Gives the norm of the residuals.
  real(8) function fit(f, x, points, tolerance)
    procedure(model) :: f
    real(8), intent(inout) :: x(:)
    integer, intent(in) :: points
    real(8), intent(in), optional :: tolerance
    real(8) :: r(points), tried(points), jacobian(points, size(x)), normal(size(x), size(x))
    real(8) :: step(size(x)), damping, least
    integer :: iteration, j

    least = 1d-8
    if (present(tolerance)) least = tolerance
    damping = 1d-2
    call f(x, r)
    do iteration = 1, 200
      do j = 1, size(x)
        step = 0
        step(j) = 1d-7 * max(1d0, abs(x(j)))
        call f(x + step, tried)
        jacobian(:, j) = (tried - r) / step(j)
      end do
      normal = matmul(transpose(jacobian), jacobian)
      forall (j = 1:size(x)) normal(j, j) = normal(j, j) * (1 + damping)
      step = solved(normal, -matmul(r, jacobian))
      call f(x + step, tried)
      if (norm2(tried) < norm2(r)) then
        x = x + step
        r = tried
        damping = damping / 10
      else
        damping = damping * 10
      end if
      if (norm2(step) <= least * norm2(x)) exit
    end do
    fit = norm2(r)
  end function

  ! The matrix is positive definite, so Gauss-Jordan elimination needs no pivots.
  function solved(matrix, b) result(x)
    real(8), intent(in) :: matrix(:, :), b(:)
    real(8) :: x(size(b)), a(size(b), size(b) + 1)
    integer :: i, k
    a = reshape([matrix, b], shape(a))
    do k = 1, size(b)
      a(k, :) = a(k, :) / a(k, k)
      do i = 1, size(b)
        if (i /= k) a(i, :) = a(i, :) - a(i, k) * a(k, :)
      end do
    end do
    x = a(:, size(b) + 1)
  end function
end module
