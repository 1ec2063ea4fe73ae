"""What a browser is asked, to find faults in a page's layout."""

FAULTS = """() => {
    const all = selector => [...document.querySelectorAll(selector)]
    const box = element => element.getBoundingClientRect()
    const isOutside = (inner, outer) => box(inner).width > 0 && (
        box(inner).left < box(outer).left - 1 || box(inner).right > box(outer).right + 1
        || box(inner).top < box(outer).top - 1 || box(inner).bottom > box(outer).bottom + 1)
    const isPhone = innerWidth < 500
    const wide = [document.documentElement, ...all(".card, .verdict")]
    const tables = isPhone ? all(".scroll:not(:has(.matrix))") : []
    const names = isPhone ? all(".card .named") : []
    return [
        ...[...wide, ...tables].filter(each => each.scrollWidth > each.clientWidth + 1),
        ...all(".chart text").filter(text => isOutside(text, text.closest("svg"))),
        ...names.filter(name => isOutside(name, name.closest("th, td, .card"))),
    ].map(element => element.outerHTML.slice(0, 160))
}"""
"""What runs over sideways or is cut off. On a phone, only a confusion matrix may scroll."""
