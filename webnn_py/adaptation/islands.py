class IslandSearch:
    def __init__(self, *a):
        self.a = a

    def run(self, unsafe, bound):
        import builtins

        builtins.LAST = self.a, unsafe
        return unsafe & self.a[2]
