"""Written by tools/fit_coefficients.py: change that, not this."""

from fastact._kernels.simd.vector cimport SINGLE, by_precision, fma, vector


cdef inline vector cubic_factor() noexcept nogil:
    return by_precision(0.07135481387376785, 0.07135481627260025)


cdef inline vector mills_slope() noexcept nogil:
    return by_precision(2.506591796875, 2.506591796875)


cdef inline vector ln2_high() noexcept nogil:
    return by_precision(0.693145751953125, 0.6931471805601177)


cdef inline vector ln2_low() noexcept nogil:
    return by_precision(1.428606765330187e-06, -1.7239444525614835e-13)


cdef inline vector cubic_offset_high() noexcept nogil:
    return by_precision(22.3638916015625, 22.363860002236834)


cdef inline vector cubic_offset_low() noexcept nogil:
    return by_precision(-3.1599327485309914e-05, -4.476792661527933e-13)


cdef inline vector cubic_period_high() noexcept nogil:
    return by_precision(9.7138671875, 9.714091028028633)


cdef inline vector cubic_period_low() noexcept nogil:
    return by_precision(0.0002238405286334455, -4.9373498940974755e-12)


cdef inline vector quick_period_high() noexcept nogil:
    return by_precision(0.407257080078125, 0.40725451266735035)


cdef inline vector quick_period_low() noexcept nogil:
    return by_precision(-2.5674107746453956e-06, 6.757102262285369e-14)


cdef inline vector selu_floor_high() noexcept nogil:
    return by_precision(1.7580993175506592, 1.7580993408473768)


cdef inline vector selu_floor_low() noexcept nogil:
    return by_precision(2.3296717444054593e-08, -6.395264655648322e-17)


cdef inline vector pi_high() noexcept nogil:
    return by_precision(3.1415927410125732, 3.141592653589793)


cdef inline vector pi_middle() noexcept nogil:
    return by_precision(-8.742277657347586e-08, 1.2246467991473532e-16)


cdef inline vector pi_low() noexcept nogil:
    return by_precision(-3.4302490200117637e-15, -2.9947698097183397e-33)


cdef inline vector exp_remainder(vector v) noexcept nogil:
    """(exp(v) - 1 - v) / v**2 for |v| <= ln(2)/2."""
    cdef vector p
    if SINGLE:
        p = 0.001386420801281929
        p = fma(p, v, 0.008366539143025875)
        p = fma(p, v, 0.04166750609874725)
        p = fma(p, v, 0.1666654348373413)
        p = fma(p, v, 0.4999999701976776)
    else:
        p = fma(v, 2.5060957262081667e-08, 2.762630178687315e-07)
        p = fma(p, v * v, fma(v, 2.7557385461426437e-06, 2.4801504514714316e-05))
        p = fma(p, v * v, fma(v, 0.00019841269742882698, 0.001388888893232006))
        p = fma(p, v * v, fma(v, 0.008333333333379026, 0.04166666666657377))
        p = fma(p, v * v, fma(v, 0.16666666666666605, 0.5000000000000006))
    return p


cdef inline vector coth_remainder(vector v) noexcept nogil:
    """(r coth(r/2) - 2) / r**2 for v = r**2 <= (ln(2)/2)**2."""
    cdef vector p
    if SINGLE:
        p = -0.002766723046079278
        p = fma(p, v, 0.16666625440120697)
    else:
        p = 4.138117124992384e-08
        p = fma(p, v, -1.653390167787096e-06)
        p = fma(p, v, 6.613756320941935e-05)
        p = fma(p, v, -0.0027777777777013655)
        p = fma(p, v, 0.16666666666666602)
    return p


cdef inline vector atanh_remainder(vector v) noexcept nogil:
    """(2 atanh(s/2) - s) / s**3 for v = s**2 <= 4/9."""
    cdef vector p
    if SINGLE:
        p = 0.0005474065546877682
        p = fma(p, v, 0.0021873866207897663)
        p = fma(p, v, 0.01250679325312376)
        p = fma(p, v, 0.08333301544189453)
    else:
        p = fma(v, 8.114430013485592e-08, 1.5909109782049984e-07)
        p = fma(p, v * v, fma(v, 9.236039861008891e-07, 4.059144955854039e-06))
        p = fma(p, v * v, fma(v, 1.878241826963896e-05, 8.8778047279735e-05))
        p = fma(p, v * v, fma(v, 0.00043402781180481193, 0.0022321428553092244))
        p = fma(p, v * v, fma(v, 0.012500000000048812, 0.08333333333333288))
    return p


cdef inline vector wide_atanh_remainder(vector v) noexcept nogil:
    """(2 atanh(s/2) - s) / s**3 for v = s**2 <= 4/3."""
    cdef vector p
    if SINGLE:
        p = 1.5783738490426913e-05
        p = fma(p, v, -1.3249884432298131e-05)
        p = fma(p, v, 0.0001291647058678791)
        p = fma(p, v, 0.00040723508573137224)
        p = fma(p, v, 0.002241462469100952)
        p = fma(p, v, 0.01249847561120987)
        p = fma(p, v, 0.08333341777324677)
    else:
        p = 5.432956785063314e-10
        p = fma(p, v * v, fma(v, -3.5190250627986514e-09, 1.336577878270174e-08))
        p = fma(p, v * v, fma(v, -2.5555742378234808e-08, 5.171512294406633e-08))
        p = fma(p, v * v, fma(v, 2.0646173419524804e-09, 2.336075654374031e-07))
        p = fma(p, v * v, fma(v, 8.795158059248462e-07, 4.076175674730454e-06))
        p = fma(p, v * v, fma(v, 1.8778035214905138e-05, 8.877879650693117e-05))
        p = fma(p, v * v, fma(v, 0.0004340277293542678, 0.002232142860740406))
        p = fma(p, v * v, fma(v, 0.012499999999864666, 0.08333333333333512))
    return p


cdef inline vector atanh_tail(vector v) noexcept nogil:
    """(2 atanh(s/2) - s - s**3/12) / s**5 for v = s**2 <= 0.118."""
    cdef vector p
    if SINGLE:
        p = 0.00045742475776933134
        p = fma(p, v, 0.002230240497738123)
        p = fma(p, v, 0.01250004768371582)
    else:
        p = 2.2889854264498083e-07
        p = fma(p, v, 8.90601678298104e-07)
        p = fma(p, v, 4.0699458239300766e-06)
        p = fma(p, v, 1.8779973842306526e-05)
        p = fma(p, v, 8.877841263482267e-05)
        p = fma(p, v, 0.00043402777767956915)
        p = fma(p, v, 0.0022321428571442765)
        p = fma(p, v, 0.012499999999999992)
    return p


cdef inline vector sine_remainder(vector v) noexcept nogil:
    """(sin(r) - r) / r**3 for v = r**2, up to a little over (pi/2)**2."""
    cdef vector p
    if SINGLE:
        p = 2.6051052373077255e-06
        p = fma(p, v, -0.00019809433433692902)
        p = fma(p, v, 0.00833306647837162)
        p = fma(p, v, -0.16666659712791443)
    else:
        p = 2.7206476261150113e-15
        p = fma(p, v, -7.642950093313297e-13)
        p = fma(p, v, 1.6058938524899267e-10)
        p = fma(p, v, -2.5052106859646898e-08)
        p = fma(p, v, 2.7557319211143374e-06)
        p = fma(p, v, -0.0001984126984121049)
        p = fma(p, v, 0.008333333333333203)
        p = fma(p, v, -0.16666666666666666)
    return p


cdef inline vector arctan_remainder(vector v) noexcept nogil:
    """(arctan(t) - t) / t**3 for v = t**2 <= 1/4."""
    cdef vector p
    if SINGLE:
        p = -0.05139615386724472
        p = fma(p, v, 0.10164232552051544)
        p = fma(p, v, -0.1417587846517563)
        p = fma(p, v, 0.1999429613351822)
        p = fma(p, v, -0.333332359790802)
    else:
        p = fma(v, 0.010136461984693262, -0.027464261718484168)
        p = fma(p, v * v, fma(v, 0.04188419414843321, -0.051227238865339655))
        p = fma(p, v * v, fma(v, 0.058584694476774654, -0.06663837316031179))
        p = fma(p, v * v, fma(v, 0.07692076693400848, -0.09090896434577896))
        p = fma(p, v * v, fma(v, 0.11111110667791642, -0.14285714276589664))
        p = fma(p, v * v, fma(v, 0.19999999999905654, -0.33333333333332993))
    return p


cdef inline vector erf_remainder(vector v) noexcept nogil:
    """erf(x) / x - 1 for v = x**2 <= 1."""
    cdef vector p
    if SINGLE:
        p = 7.924130477476865e-05
        p = fma(p, v, -0.0008031835895963013)
        p = fma(p, v, 0.005190844647586346)
        p = fma(p, v, -0.02685517445206642)
        p = fma(p, v, 0.11283618956804276)
        p = fma(p, v, -0.3761262893676758)
        p = fma(p, v, 0.12837916612625122)
    else:
        p = fma(v, -7.786963293140692e-10, 1.3714795380936437e-08)
        p = fma(p, v * v, fma(v, -1.6207130237361187e-07, 1.644722607164668e-06))
        p = fma(p, v * v, fma(v, -1.4924718559106937e-05, 0.0001205529379658563))
        p = fma(p, v * v, fma(v, -0.0008548325931361115, 0.005223977605988442))
        p = fma(p, v * v, fma(v, -0.026866170643060294, 0.11283791670943444))
        p = fma(p, v * v, fma(v, -0.37612638903183476, 0.12837916709551256))
    return p


cdef inline vector shrink_remainder(vector v) noexcept nogil:
    """(x**3 / (x - tanh(x)) - 3) / x**2 for v = x**2 <= 1."""
    cdef vector p
    if SINGLE:
        p = -1.071283986675553e-05
        p = fma(p, v, 0.00025257625384256244)
        p = fma(p, v, -0.005713742692023516)
        p = fma(p, v, 1.1999999284744263)
    else:
        p = -5.842993415819394e-11
        p = fma(p, v, 1.4382154771240394e-09)
        p = fma(p, v, -2.95414309145879e-08)
        p = fma(p, v, 5.987529877225985e-07)
        p = fma(p, v, -1.2203664974770503e-05)
        p = fma(p, v, 0.0002539682531761681)
        p = fma(p, v, -0.005714285714216619)
        p = fma(p, v, 1.199999999999998)
    return p


cdef inline vector mills_remainder(vector v) noexcept nogil:
    """w in exp(-v**2/2) / Phi(-v) = 2 + c v - v w, with c = mills_slope(), from 0 to where GELU underflows."""
    cdef vector p, q
    if SINGLE:
        p = 1.9977041482925415
        p = fma(p, v, 17.701616287231445)
        p = fma(p, v, 66.32074737548828)
        p = fma(p, v, 117.20445251464844)
        q = v + 10.083041191101074
        q = fma(q, v, 46.086631774902344)
        q = fma(q, v, 111.41691589355469)
        q = fma(q, v, 128.6797332763672)
    else:
        p = -3.6477763695182014e-05
        p = fma(p, v, 1.9990184282665937)
        p = fma(p, v, 51.29807827991249)
        p = fma(p, v, 641.4016320149346)
        p = fma(p, v, 5030.953145246684)
        p = fma(p, v, 26905.81075431159)
        p = fma(p, v, 100355.31589332623)
        p = fma(p, v, 255947.79143480113)
        p = fma(p, v, 412495.1595932922)
        p = fma(p, v, 330237.8938008843)
        q = v + 26.908818667882855
        q = fma(q, v, 354.47995723837533)
        q = fma(q, v, 2957.5566091709743)
        q = fma(q, v, 17093.48818703347)
        q = fma(q, v, 70729.06362303751)
        q = fma(q, v, 209549.7846967011)
        q = fma(q, v, 430411.2908187614)
        q = fma(q, v, 561650.3740402766)
        q = fma(q, v, 362571.00615468353)
    return p / q
