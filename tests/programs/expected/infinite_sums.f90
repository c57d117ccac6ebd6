! Flang's runtime gives NaN for these. Optimised loops must mend that as its calls do.
real(8) :: a(20, 20)
a = 1 + command_argument_count()
a(2:3, 2:3) = huge(a)
a(5, 7) = -huge(a)
print '(4f5.0)', sum(a), sum(a(:, 2)*1), sum(a(:, 1)*1), sum(a(4:5, 1:2))
print '(4f5.0)', sum(a(:, :4), 1), sum(a(:4, :)*1, 2)
end
