//// Custom types, results and closures: shortest paths over a grid, with a pairing heap and a
//// search tree. It does without the standard library, so building it downloads nothing.

type Heap(a) {
  NoHeap
  Heap(cost: Int, item: a, children: List(Heap(a)))
}

type Set {
  Leaf
  Node(left: Set, key: Int, right: Set)
}

type Point {
  Point(x: Int, y: Int)
}

type Grid {
  Grid(side: Int, seed: Int)
}

pub type Charlist

@external(erlang, "erlang", "list_to_integer")
fn to_int(text: Charlist) -> Int

@external(erlang, "io", "format")
fn format(pattern: String, values: List(Int)) -> Nil

pub fn main(arguments) -> Nil {
  let assert [scale] = arguments
  format("~b~n", [rounds(to_int(scale) * 30, 0)])
}

fn rounds(left: Int, sum: Int) -> Int {
  case left {
    0 -> sum
    _ -> {
      let start = Heap(0, Point(0, 0), [])
      let assert Ok(cost) = search(Grid(side: 60, seed: left), start, Leaf)
      rounds(left - 1, { sum * 31 + cost } % 4_294_967_296)
    }
  }
}

fn search(grid: Grid, open: Heap(Point), seen: Set) -> Result(Int, Nil) {
  use #(cost, at, rest) <- try(pop(open))
  case
    at == Point(grid.side - 1, grid.side - 1),
    add(seen, scramble(grid, at))
  {
    True, _ -> Ok(cost)
    False, Error(Nil) -> search(grid, rest, seen)
    False, Ok(seen) ->
      [
        Point(..at, x: at.x + 1),
        Point(..at, x: at.x - 1),
        Point(..at, y: at.y + 1),
        Point(..at, y: at.y - 1),
      ]
      |> fold(rest, fn(heap, next) {
        case
          next.x >= 0 && next.y >= 0 && next.x < grid.side && next.y < grid.side
        {
          True ->
            merge(heap, Heap(cost + 1 + scramble(grid, next) % 9, next, []))
          False -> heap
        }
      })
      |> search(grid, _, seen)
  }
}

fn scramble(grid: Grid, point: Point) -> Int {
  { point.y * grid.side + point.x + grid.seed } * 48_271 % 65_537
}

fn add(set: Set, key: Int) -> Result(Set, Nil) {
  case set {
    Leaf -> Ok(Node(Leaf, key, Leaf))
    Node(left, here, right) if key < here ->
      try(add(left, key), fn(new) { Ok(Node(new, here, right)) })
    Node(left, here, right) if key > here ->
      try(add(right, key), fn(new) { Ok(Node(left, here, new)) })
    _ -> Error(Nil)
  }
}

fn merge(first: Heap(a), second: Heap(a)) -> Heap(a) {
  case first, second {
    NoHeap, only | only, NoHeap -> only
    Heap(a, item, children), Heap(b, _, _) if a <= b ->
      Heap(a, item, [second, ..children])
    _, Heap(b, item, children) -> Heap(b, item, [first, ..children])
  }
}

fn pop(heap: Heap(a)) -> Result(#(Int, a, Heap(a)), Nil) {
  case heap {
    NoHeap -> Error(Nil)
    Heap(cost, item, children) -> Ok(#(cost, item, pair_up(children)))
  }
}

fn pair_up(heaps: List(Heap(a))) -> Heap(a) {
  case heaps {
    [] -> NoHeap
    [only] -> only
    [first, second, ..rest] -> merge(merge(first, second), pair_up(rest))
  }
}

fn try(result: Result(a, e), then: fn(a) -> Result(b, e)) -> Result(b, e) {
  case result {
    Ok(value) -> then(value)
    Error(problem) -> Error(problem)
  }
}

fn fold(items: List(a), initial: b, step: fn(b, a) -> b) -> b {
  case items {
    [] -> initial
    [item, ..rest] -> fold(rest, step(initial, item), step)
  }
}
